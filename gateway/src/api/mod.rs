//! The backend's HTTP API.

mod counts;
mod export;
mod extract;
mod marks;
mod moderation;
mod operations;
mod refusal;
mod replay;
mod rooms;
mod shapes;

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::AUTHORIZATION;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::routing::get;
use axum::{Json, Router};
use ovation_protocol::v1::{Error, ErrorCode};
pub use refusal::Refusal;
pub use shapes::DanmuBody;
use subtle::ConstantTimeEq;
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa_axum::router::OpenApiRouter;

use crate::node::Node;

type Routes = OpenApiRouter<Arc<Node>>;
type Shared = State<Arc<Node>>;
type Answer<T> = Result<Json<T>, Refusal>;

#[derive(OpenApi)]
#[openapi(
    info(
        title = "Ovation",
        description = "The backend API. Viewers use the WebSocket at `/v1/ws` instead."
    ),
    components(schemas(refusal::Failure, export::Format, crate::moderation::List))
)]
struct Root;

fn routes() -> Routes {
    let groups = [
        rooms::routes(),
        replay::routes(),
        marks::routes(),
        counts::routes(),
        moderation::routes(),
        operations::routes(),
    ];
    groups.into_iter().fold(Routes::with_openapi(Root::openapi()), Routes::merge)
}

/// The API's OpenAPI document.
pub fn openapi() -> utoipa::openapi::OpenApi {
    let mut document = routes().into_openapi();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("api_key", bearer);
    document.security = Some(vec![SecurityRequirement::new("api_key", [""; 0])]);
    for path in document.paths.paths.values_mut() {
        for operation in
            [&mut path.get, &mut path.put, &mut path.post, &mut path.delete].into_iter().flatten()
        {
            operation.responses.responses.insert("default".into(), refusal::documented().into());
        }
    }
    document
}

pub fn router(node: Arc<Node>, api_key: &str) -> Router {
    let no_such = |status, message| {
        move || async move { Refusal::with_status(status, Error::new(ErrorCode::NotFound, message)) }
    };
    Router::from(routes())
        .route_layer(from_fn_with_state(Arc::from(api_key), require_key))
        .route("/healthz", get(operations::health))
        .route("/readyz", get(operations::readiness))
        .route("/openapi.json", get(Json(Arc::new(openapi()))))
        .fallback(no_such(StatusCode::NOT_FOUND, "there is no such path; see /openapi.json"))
        .method_not_allowed_fallback(no_such(
            StatusCode::METHOD_NOT_ALLOWED,
            "this path takes other methods; see /openapi.json",
        ))
        .with_state(node)
}

async fn require_key(
    State(key): State<Arc<str>>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let header = request.headers().get(AUTHORIZATION).map_or(&[][..], |value| value.as_bytes());
    let given = header
        .split_at_checked("Bearer ".len())
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"Bearer "));
    if !given.is_some_and(|(_, given)| given.ct_eq(key.as_bytes()).into()) {
        return Err(Error::new(
            ErrorCode::Unauthenticated,
            "send the API key as `Authorization: Bearer KEY`",
        )
        .into());
    }
    Ok(next.run(request).await)
}
