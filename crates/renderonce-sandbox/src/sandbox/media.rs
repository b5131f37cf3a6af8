//! The media host, which behaves like an object store on another host than the API.

use super::{Sandbox, picks};
use crate::books::Status;
use crate::event::Counter;
use crate::switches::Downloads;
use crate::wire::Response;

const SIGN_IN: &str = "/sign-in";

impl Sandbox {
    /// Answers a GET at the media host: for a render's file, or for an upload's public URL.
    ///
    /// `url` is one that a reply gave, with or without its origin.
    pub fn download(&mut self, now_ms: u64, url: &str) -> Response {
        self.advance(now_ms);
        let (path, query) = self.path_and_query(url);
        let found = match path.split('/').collect::<Vec<_>>()[..] {
            ["", "artifacts", id, name] => self.artifact_file(id, name, query),
            ["", "files", id] => self.uploaded_file(id),
            _ if path == SIGN_IN => Some(html_page("Sign in to continue")),
            _ => None,
        };
        found.unwrap_or_else(no_such_file)
    }

    /// Answers a PUT at the media host.
    ///
    /// `url` is an `upload_url`, with or without its origin.
    pub fn upload(&mut self, now_ms: u64, url: &str, content_type: &str, body: &[u8]) -> Response {
        self.advance(now_ms);
        let (path, query) = self.path_and_query(url);
        if path == SIGN_IN {
            return self.download(now_ms, path);
        }
        if self.switches.redirect_uploads {
            let mut response = Response::new(303, "text/plain", Vec::new());
            let location = format!("{}{SIGN_IN}", self.media_origin);
            response.headers.push(("location", location));
            return response;
        }
        let signature = parameter(query, "signature").unwrap_or_default();
        path.strip_prefix("/uploads/")
            .and_then(|id| self.store_upload(id, signature, content_type, body))
            .unwrap_or_else(no_such_file)
    }

    fn path_and_query<'a>(&self, url: &'a str) -> (&'a str, &'a str) {
        let target = url.strip_prefix(&self.media_origin).unwrap_or(url);
        target.split_once('?').unwrap_or((target, ""))
    }

    fn artifact_file(&mut self, id: &str, name: &str, query: &str) -> Option<Response> {
        let work = &self.books.work[self.books.find_work(id)?];
        let file = self
            .files_of(work)
            .into_iter()
            .find(|file| file.name() == name)?;
        if work.status != Status::Completed {
            return None;
        }
        if self.has_expired(query) {
            return Some(storage_error(403, "AccessDenied", "The URL has expired."));
        }
        let switches = &self.switches;
        if picks(&switches.gone_matching, &work.item.json)
            || (file.is_poster && switches.dead_posters)
        {
            return None;
        }
        let mut response = match switches.downloads {
            Downloads::File => Response::new(200, file.content_type(), file.content(work)),
            Downloads::Empty => Response::new(200, file.content_type(), Vec::new()),
            Downloads::Html => html_page("This site is blocked on your network"),
            Downloads::Forbidden => {
                return Some(storage_error(403, "AccessDenied", "Access is denied."));
            }
        };
        self.requests += 1;
        self.count(Counter::Download);
        response.lost = self.chance("cut", self.switches.cut_download_rate);
        Some(response)
    }

    fn has_expired(&self, query: &str) -> bool {
        let number = |name| parameter(query, name).and_then(|digits| digits.parse::<u64>().ok());
        number("version").unwrap_or(0) != u64::from(self.switches.url_version)
            || number("expires").is_some_and(|expires_ms| self.books.now_ms >= expires_ms)
    }
}

fn parameter<'a>(query: &'a str, name: &str) -> Option<&'a str> {
    query
        .split('&')
        .find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
}

fn html_page(title: &str) -> Response {
    let page = format!("<!DOCTYPE html>\n<html><title>{title}</title><h1>{title}</h1></html>\n");
    Response::new(200, "text/html; charset=utf-8", page.into_bytes())
}

pub(crate) fn no_such_file() -> Response {
    storage_error(404, "NoSuchKey", "There is no such file.")
}

/// An object store's errors are XML, not Sume's envelope.
pub(crate) fn storage_error(status: u16, code: &str, message: &str) -> Response {
    let body = format!("<Error><Code>{code}</Code><Message>{message}</Message></Error>");
    Response::new(status, "application/xml", body.into_bytes())
}
