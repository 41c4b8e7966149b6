//! The routes of the API and of the web page.

mod access;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, Query, Request, State};
use axum::http::{HeaderName, HeaderValue, StatusCode, Uri, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use serde_json::json;
use tokio::sync::Semaphore;
use weirstat_job::Topic;

use crate::{Desk, Fault};
pub use access::Access;

/// Questions take turns, as each takes memory and a core. The page's own requests have turns apart from theirs.
const AT_ONCE: usize = 2;
const LONGEST_WAIT: Duration = Duration::from_secs(30);

const PAGE: [(&str, &str, &str); 5] = [
    ("/", "text/html; charset=utf-8", include_str!("../../page/index.html")),
    ("/index.html", "text/html; charset=utf-8", include_str!("../../page/index.html")),
    ("/app.js", "text/javascript; charset=utf-8", include_str!("../../page/app.js")),
    ("/charts.js", "text/javascript; charset=utf-8", include_str!("../../page/charts.js")),
    ("/style.css", "text/css; charset=utf-8", include_str!("../../page/style.css")),
];

const HEADERS: [(HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::CACHE_CONTROL, "no-store"),
];

struct Server {
    desk: Arc<Desk>,
    access: Access,
    questions: Arc<Semaphore>,
    glances: Arc<Semaphore>,
}

type Shared = State<Arc<Server>>;
type JobName = Result<Path<String>, PathRejection>;

pub fn routes(desk: Arc<Desk>, access: Access) -> Router {
    let [questions, glances] = [(); 2].map(|()| Arc::new(Semaphore::new(AT_ONCE)));
    let server = Arc::new(Server { desk, access, questions, glances });
    let mut routes = Router::new()
        .route("/api/jobs", get(jobs))
        .route("/api/jobs/{job}/results", get(results))
        .route("/api/jobs/{job}/recent", get(async |server: Shared, job| recent(server, job, Topic::Output).await))
        .route("/api/jobs/{job}/rejects", get(async |server: Shared, job| recent(server, job, Topic::Rejects).await))
        .route("/api/{*rest}", any(unknown));
    for (path, kind, text) in PAGE {
        routes = routes.route(path, get(async move || ([(header::CONTENT_TYPE, kind)], text)));
    }
    routes
        .method_not_allowed_fallback(async || error(StatusCode::METHOD_NOT_ALLOWED, "only GET is served"))
        .route_layer(from_fn_with_state(Arc::clone(&server), guard))
        .with_state(server)
}

async fn guard(State(server): Shared, request: Request, next: Next) -> Response {
    let is_page = PAGE.iter().any(|(path, ..)| *path == request.uri().path());
    let mut response = match server.access.check(request.headers(), !is_page) {
        _ if server.desk.name().is_none() => error(
            StatusCode::NOT_FOUND,
            "this process serves no page or API; run a job with `service: query`, or pass --serve",
        ),
        Err((status, why)) => error(status, why),
        Ok(()) => next.run(request).await,
    };
    response.headers_mut().extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    if response.status() == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response
}

fn json(status: StatusCode, body: Vec<u8>) -> Response {
    (status, [(header::CONTENT_TYPE, "application/json")], body).into_response()
}

fn error(status: StatusCode, why: &str) -> Response {
    json(status, json!({ "error": why }).to_string().into_bytes())
}

async fn unknown(uri: Uri) -> Response {
    let known = "/api/jobs, and /api/jobs/JOB/ with results, recent or rejects";
    error(StatusCode::NOT_FOUND, &format!("unknown path `{}`; there are {known}", uri.path()))
}

/// Does `work` when its turn comes, on another thread than the one that answers probes.
async fn in_turn(
    server: &Server,
    turns: &Arc<Semaphore>,
    work: impl FnOnce(&Desk) -> Result<Vec<u8>, Fault> + Send + 'static,
) -> Response {
    let Ok(turn) = tokio::time::timeout(LONGEST_WAIT, Arc::clone(turns).acquire_owned()).await else {
        return error(StatusCode::TOO_MANY_REQUESTS, "too many questions are waiting; ask again later");
    };
    let desk = Arc::clone(&server.desk);
    // The turn goes with the work, which goes on if the asker hangs up.
    let done = tokio::task::spawn_blocking(move || (work(&desk), drop(turn)).0).await;
    match done.unwrap_or_else(|failure| Err(Fault::Unavailable(failure.to_string()))) {
        Ok(body) => json(StatusCode::OK, body),
        Err(Fault::BadQuestion(why)) => error(StatusCode::BAD_REQUEST, &why),
        Err(Fault::NotFound(why)) => error(StatusCode::NOT_FOUND, &why),
        Err(Fault::TooLarge(why)) => error(StatusCode::UNPROCESSABLE_ENTITY, &why),
        Err(Fault::Unavailable(why)) => error(StatusCode::SERVICE_UNAVAILABLE, &why),
        Err(Fault::Moved) => error(StatusCode::SERVICE_UNAVAILABLE, "it changed while it was being read; ask again"),
    }
}

fn name(job: JobName) -> Result<String, Fault> {
    job.map(|Path(name)| name).map_err(|_| Fault::NotFound("the job's name is not UTF-8 text".to_owned()))
}

async fn jobs(State(server): Shared) -> Response {
    in_turn(&server, &server.glances, |desk| Ok(desk.jobs().to_string().into_bytes())).await
}

async fn results(State(server): Shared, job: JobName, Query(parameters): Query<Vec<(String, String)>>) -> Response {
    in_turn(&server, &server.questions, move |desk| desk.ask(&name(job)?, &parameters)).await
}

async fn recent(State(server): Shared, job: JobName, topic: Topic) -> Response {
    let work = move |desk: &Desk| {
        let mut values = desk.recent(&name(job)?, topic)?;
        if topic == Topic::Rejects {
            values.reverse();
        }
        Ok(serde_json::to_vec(&values).expect("they are JSON"))
    };
    in_turn(&server, &server.glances, work).await
}
