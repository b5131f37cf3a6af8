//! A shop's server of photos, on loopback, and the pictures that it serves.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader, Cursor, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};

use image::{DynamicImage, ImageFormat, Rgb, RgbImage};

#[derive(Clone)]
pub(crate) struct PhotoHost {
    pub(crate) url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub(crate) struct State {
    /// By path: the status, and the body or the place of a redirect.
    replies: HashMap<String, (u16, Vec<u8>)>,
    /// A request with another query gets a 403.
    pub(crate) token: Option<String>,
    /// The head of each request.
    pub(crate) requests: Vec<String>,
    pub(crate) bodies: usize,
}

impl PhotoHost {
    pub(crate) fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let host = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            state: Arc::default(),
        };
        let served = host.clone();
        std::thread::spawn(move || {
            listener
                .incoming()
                .flatten()
                .for_each(|it| served.answer(it))
        });
        host
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub(crate) fn put(&self, path: &str, body: impl Into<Vec<u8>>) {
        self.reply(path, 200, body);
    }

    pub(crate) fn reply(&self, path: &str, status: u16, body: impl Into<Vec<u8>>) {
        let reply = (status, body.into());
        self.state().replies.insert(path.to_owned(), reply);
    }

    fn answer(&self, mut stream: TcpStream) {
        let lines = BufReader::new(&stream).lines().map_while(Result::ok);
        let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
        let head = head.join("\n");
        let target = head.split(' ').nth(1).unwrap_or_default();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let mut state = self.state();
        let (mut status, mut body) = match state.token.as_ref().is_none_or(|it| it == query) {
            true => state
                .replies
                .get(path)
                .cloned()
                .unwrap_or((404, Vec::new())),
            false => (403, Vec::new()),
        };
        let mut hash = DefaultHasher::new();
        body.hash(&mut hash);
        let etag = format!("\"{:032x}\"", hash.finish());
        let mut headers = format!("etag: {etag}");
        if status == 200 && head.contains(&etag) {
            (status, body) = (304, Vec::new());
        } else if status == 302 {
            headers = format!("location: {}", String::from_utf8_lossy(&body));
        }
        state.bodies += usize::from(status == 200);
        state.requests.push(head);
        drop(state);
        let length = body.len();
        let head = format!(
            "HTTP/1.1 {status} -\r\n{headers}\r\ncontent-length: {length}\r\nconnection: close\r\n\r\n"
        );
        _ = stream.write_all(&[head.as_bytes(), &body].concat());
    }
}

/// A disc of this colour on a shaded ground, in a place that depends on `number`.
pub(crate) fn product(number: usize, colour: [u8; 3]) -> DynamicImage {
    let centre = (
        24 + 8 * (number as u32 % 7),
        24 + 8 * (number as u32 / 7 % 7),
    );
    let pixel = |x: u32, y: u32| match x.abs_diff(centre.0).pow(2) + y.abs_diff(centre.1).pow(2) {
        ..400 => Rgb(colour),
        _ => Rgb([250 - x as u8 / 2, 250 - y as u8 / 2, 240]),
    };
    RgbImage::from_fn(96, 96, pixel).into()
}

pub(crate) fn saved(picture: &DynamicImage, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Vec::new();
    picture.write_to(Cursor::new(&mut bytes), format).unwrap();
    bytes
}
