"""What only a cluster does: sharing work among nodes, and outliving its dependencies."""
