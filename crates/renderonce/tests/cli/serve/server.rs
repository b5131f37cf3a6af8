//! A running `renderonce serve`, and plain HTTP calls to it.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::shop::Shop;

pub(super) const TOKEN: &str = "0123456789abcdef0123456789abcdef";

pub(super) struct Server {
    pub(super) process: Child,
    pub(super) address: String,
}

#[derive(Debug)]
pub(super) struct Answer {
    pub(super) status: u16,
    /// In lower case.
    pub(super) head: String,
    pub(super) json: Value,
}

/// The product that is this row of [`catalog`](crate::shop::catalog).
pub(super) fn product(n: usize) -> Value {
    json!({"sku": format!("S{n:03}"), "title": format!("Item {n}"), "stock": n % 7})
}

impl Server {
    /// Its log is added to `serve.log`.
    pub(super) fn start(shop: &Shop, more: &[&str]) -> Self {
        let log = std::fs::File::options()
            .create(true)
            .append(true)
            .open(shop.path("serve.log"));
        let mut command = shop.command(&[&["serve", "--listen", "0"], more].concat());
        command
            .env("RENDERONCE_TOKEN", TOKEN)
            .stderr(Stdio::from(log.unwrap()));
        let (mut process, mut url) = (command.spawn().unwrap(), String::new());
        BufReader::new(process.stdout.as_mut().unwrap())
            .read_line(&mut url)
            .unwrap();
        let address = url.trim().strip_prefix("http://");
        let address = address.unwrap_or_else(|| panic!("{}", shop.read("serve.log")));
        Self {
            address: address.to_owned(),
            process,
        }
    }

    pub(super) fn post(&self, product: &Value, wait: u32) -> Answer {
        post(&self.address, product, wait).unwrap()
    }

    pub(super) fn get(&self, path: &str) -> Answer {
        call(&self.address, &format!("GET {path}"), TOKEN, b"").unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

pub(super) fn post(address: &str, product: &Value, wait: u32) -> io::Result<Answer> {
    let route = format!("POST /v1/renders?wait={wait}");
    call(address, &route, TOKEN, product.to_string().as_bytes())
}

pub(super) fn call(address: &str, route: &str, token: &str, body: &[u8]) -> io::Result<Answer> {
    let (mut stream, length) = (TcpStream::connect(address)?, body.len());
    let head = format!(
        "{route} HTTP/1.1\r\nhost: shop\r\nconnection: close\r\nauthorization: Bearer {token}\r\n\
         content-length: {length}\r\n\r\n"
    );
    // A refusal may come, and close the connection, before the body has gone.
    _ = stream.write_all(&[head.as_bytes(), body].concat());
    let mut text = Vec::new();
    _ = stream.read_to_end(&mut text);
    let text = String::from_utf8(text).unwrap();
    let (head, body) = text
        .split_once("\r\n\r\n")
        .ok_or(io::ErrorKind::UnexpectedEof)?;
    Ok(Answer {
        status: head[9..12].parse().unwrap(),
        head: head.to_lowercase(),
        json: serde_json::from_str(body)?,
    })
}

impl Answer {
    /// The first row's line.
    #[track_caller]
    pub(super) fn line(&self, status: u16) -> &Value {
        assert_eq!(self.status, status, "{self:?}");
        &self.json["results"][0]
    }

    #[track_caller]
    pub(super) fn fails(&self, status: u16, code: &str) -> &str {
        let error = &self.json["error"];
        assert_eq!(
            (self.status, error["code"].as_str()),
            (status, Some(code)),
            "{self:?}"
        );
        assert!(error["hint"].is_string(), "{self:?}");
        error["message"].as_str().unwrap()
    }
}
