/// Why a deployment could not be opened.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("cannot use the SQL database")]
    Sql(#[from] sqlx::Error),
    #[error("the database has format version {found}, and this release knows only up to {known}")]
    NewerFormat { found: i64, known: usize },
    #[error("cannot use Kafka")]
    Kafka(#[from] rdkafka::error::KafkaError),
    #[error("cannot use Redis")]
    Redis(#[from] redis::RedisError),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Unavailable(#[from] ovation_protocol::v1::Error),
    #[error("{0}")]
    Setting(String),
}
