//! Sending a render or a source photo, whole or the range of it that a player asks for.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Take};
use std::path::{Path, PathBuf};

use axum::body::Body;
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::stream::try_unfold;
use http_range::{HttpRange, HttpRangeParseError};
use tokio::task::spawn_blocking;

use crate::served::Review;

const BLOCK_BYTES: u64 = 256 << 10;

pub(super) fn headers(content_type: &'static str) -> [(HeaderName, &'static str); 3] {
    [
        (header::CONTENT_TYPE, content_type),
        // A name is never given to other bytes.
        (header::CACHE_CONTROL, "private, max-age=86400, immutable"),
        // An SVG that is opened in a tab of its own could otherwise run a script that reads the token.
        (
            header::CONTENT_SECURITY_POLICY,
            "default-src 'none'; style-src 'unsafe-inline'; img-src 'self' data:; media-src 'self'",
        ),
    ]
}

pub(super) async fn send(path: PathBuf, range: Option<HeaderValue>) -> Response {
    match spawn_blocking(move || open(&path, range)).await {
        Ok(Ok(response)) => response,
        _ => StatusCode::NOT_FOUND.into_response(),
    }
}

fn open(path: &Path, range: Option<HeaderValue>) -> io::Result<Response> {
    let mut file = File::open(path)?;
    let size = file.metadata()?.len();
    let ranges = range.map(|range| HttpRange::parse_bytes(range.as_bytes(), size));
    let (status, start, length) = match ranges {
        Some(Ok(ranges)) if ranges.len() == 1 && size > 0 => (
            StatusCode::PARTIAL_CONTENT,
            ranges[0].start,
            ranges[0].length,
        ),
        Some(Err(HttpRangeParseError::NoOverlap)) => {
            let range = [(header::CONTENT_RANGE, format!("bytes */{size}"))];
            return Ok((StatusCode::RANGE_NOT_SATISFIABLE, range).into_response());
        }
        // HTTP lets a server answer several ranges, or a malformed one, with the whole file.
        _ => (StatusCode::OK, 0, size),
    };
    file.seek(SeekFrom::Start(start))?;
    let range = (status == StatusCode::PARTIAL_CONTENT).then(|| {
        let last = (start + length).saturating_sub(1);
        [(
            header::CONTENT_RANGE,
            format!("bytes {start}-{last}/{size}"),
        )]
    });
    let extent = [
        (header::ACCEPT_RANGES, "bytes".to_owned()),
        (header::CONTENT_LENGTH, length.to_string()),
    ];
    let body = Body::from_stream(try_unfold(file.take(length), next_block));
    Ok((
        status,
        headers(Review::media_type(path)),
        extent,
        range,
        body,
    )
        .into_response())
}

async fn next_block(mut rest: Take<File>) -> io::Result<Option<(Vec<u8>, Take<File>)>> {
    let read = spawn_blocking(move || {
        let mut block = Vec::new();
        let count = rest.by_ref().take(BLOCK_BYTES).read_to_end(&mut block)?;
        Ok((count > 0).then_some((block, rest)))
    });
    read.await?
}
