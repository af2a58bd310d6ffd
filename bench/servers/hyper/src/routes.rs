//! The handlers, which do the same work as those of the Go servers.

use std::borrow::Cow;
use std::convert::Infallible;

use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::header::{HeaderValue, ACCEPT_LANGUAGE, CACHE_CONTROL, CONTENT_TYPE, COOKIE};
use hyper::{HeaderMap, Request, Response, StatusCode};
use percent_encoding::percent_decode_str;

const TEXT: HeaderValue = HeaderValue::from_static("text/plain; charset=utf-8");
const JSON: HeaderValue = HeaderValue::from_static("application/json");
const NO_STORE: HeaderValue = HeaderValue::from_static("no-store");

type Answer = Response<Full<Bytes>>;

/// Answers one request.
pub async fn route(req: Request<Incoming>) -> Result<Answer, Infallible> {
    Ok(match req.uri().path() {
        "/" => respond(TEXT, Bytes::from_static(b"Hello, World!")),
        "/app" => app(&req),
        _ => {
            let mut answer = Answer::default();
            *answer.status_mut() = StatusCode::NOT_FOUND;
            answer
        }
    })
}

fn respond(content_type: HeaderValue, body: Bytes) -> Answer {
    let mut answer = Response::new(Full::new(body));
    answer.headers_mut().insert(CONTENT_TYPE, content_type);
    answer
}

fn app(req: &Request<Incoming>) -> Answer {
    let user = query_argument(req.uri().query().unwrap_or_default(), "user=");
    let session = cookie(req.headers(), b"session=");
    let language = req.headers().get(ACCEPT_LANGUAGE);

    let mut body = Vec::with_capacity(128);
    body.extend_from_slice(br#"{"user":""#);
    append_escaped(&mut body, &user);
    body.extend_from_slice(br#"","session":""#);
    append_escaped(&mut body, session);
    body.extend_from_slice(br#"","language":""#);
    append_escaped(&mut body, language.map_or(b"", HeaderValue::as_bytes));
    body.extend_from_slice(br#""}"#);

    let mut answer = respond(JSON, body.into());
    answer.headers_mut().insert(CACHE_CONTROL, NO_STORE);
    answer
}

fn query_argument<'a>(query: &'a str, prefix: &str) -> Cow<'a, [u8]> {
    let value = query
        .split('&')
        .find_map(|pair| pair.strip_prefix(prefix))
        .unwrap_or_default();
    if value.contains('+') {
        return percent_decode_str(&value.replace('+', " ")).collect();
    }
    percent_decode_str(value).into()
}

fn cookie<'a>(headers: &'a HeaderMap, prefix: &[u8]) -> &'a [u8] {
    headers
        .get_all(COOKIE)
        .iter()
        .flat_map(|line| line.as_bytes().split(|&c| c == b';'))
        .find_map(|pair| pair.trim_ascii_start().strip_prefix(prefix))
        .unwrap_or_default()
}

fn append_escaped(out: &mut Vec<u8>, text: &[u8]) {
    for &c in text {
        if c < b' ' || c == b'"' || c == b'\\' {
            out.extend_from_slice(format!("\\u{c:04x}").as_bytes());
        } else {
            out.push(c);
        }
    }
}
