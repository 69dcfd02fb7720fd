//! The pages that are built into the binary.

use axum::Router;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS,
};
use axum::response::{IntoResponse, Response};
use axum::routing::get;

/// No script runs but the pages' own, so a text that slipped through as markup could do nothing.
const POLICY: &str = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; \
                      media-src blob:; frame-ancestors 'none'; base-uri 'none'";

#[derive(rust_embed::Embed)]
#[folder = "web-demo/dist"]
struct Built;

/// The pages hold no secret: the room needs guests or a token, and the console the API key.
pub fn routes() -> Router {
    Router::new()
        .route("/demo", get(async || file("index.html")))
        .route("/console", get(async || file("console.html")))
        .route(
            "/assets/{*path}",
            get(async |Path(path): Path<String>| file(&format!("assets/{path}"))),
        )
}

pub fn file(path: &str) -> Response {
    let Some(file) = Built::get(path) else { return StatusCode::NOT_FOUND.into_response() };
    let headers = [
        (CONTENT_TYPE, file.metadata.mimetype()),
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CACHE_CONTROL, "no-cache"),
    ];
    (headers, file.data).into_response()
}
