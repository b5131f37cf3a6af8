//! Publishing to a real S3 server, which `checks/s3.sh` starts on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;

use crate::publish::{is_labelled, shown};
use crate::shop::{FORMAT, Ran, Shop};

/// A new prefix of the server's bucket.
struct Bucket {
    endpoint: String,
    prefix: String,
}

impl Bucket {
    fn new() -> Self {
        let endpoint = std::env::var("RENDERONCE_TEST_S3").expect("run this under checks/s3.sh");
        assert!(endpoint.starts_with("http://127.0.0.1:"), "{endpoint}");
        let prefix = format!("media/{}", fastrand::u64(..));
        Self { endpoint, prefix }
    }

    fn table(&self) -> String {
        let Self { endpoint, prefix } = self;
        format!("\n[publish]\nto = 's3://{prefix}'\nurl = '{endpoint}/{prefix}'\n")
    }

    /// With an endpoint and keys, so that nothing is looked for elsewhere.
    fn publish(&self, shop: &Shop, secret: &str) -> Ran {
        let mut command = shop.command(&["publish", "--json"]);
        command
            .env("AWS_ENDPOINT_URL", &self.endpoint)
            .env("AWS_ACCESS_KEY_ID", "test")
            .env("AWS_SECRET_ACCESS_KEY", secret);
        command.output().unwrap().into()
    }
}

/// The content type, with any `Cache-Control` after it, and the bytes that anyone gets from a URL on loopback.
fn fetch(url: &str) -> (String, Vec<u8>) {
    assert!(url.starts_with("http://127.0.0.1:"), "{url}");
    let mut curl = Command::new("curl");
    curl.args(["--silent", "--fail", "--noproxy", "*"]);
    let answer = curl
        .args([
            "--write-out",
            "%{stderr}%{content_type} %header{cache-control}",
            url,
        ])
        .output()
        .unwrap();
    assert!(answer.status.success(), "{url}");
    (
        String::from_utf8(answer.stderr).unwrap().trim().into(),
        answer.stdout,
    )
}

/// The URL at which `feed` is served for as long as the tests run.
fn serve(feed: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/feed.xml", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            lines.take_while(|line| !line.is_empty()).for_each(drop);
            let head = format!("Content-Length: {}\r\nConnection: close", feed.len());
            let _ = write!(stream, "HTTP/1.1 200 OK\r\n{head}\r\n\r\n{feed}");
        }
    });
    url
}

#[test]
#[ignore = "needs checks/s3.sh"]
fn a_bucket_gets_each_file_once_with_its_type() {
    let bucket = Bucket::new();
    let shop = Shop::with(12, FORMAT, &(bucket.table() + "name = 'früh 26/{{ sku }}'"));
    shop.sandbox.switch(|it| it.format_clips = true);
    shop.pay();
    let refusal = bucket.publish(&shop, "wrong-secret").exits(3);
    assert_eq!(refusal.json()["error"]["code"], "store_refused");

    let copied = || bucket.publish(&shop, "test-secret").exits(0).json()["copied"].clone();
    assert_eq!([copied(), copied()], [24, 0]);
    shop.call(&["redo", "S003"]).exits(0);
    assert_eq!(shop.pay(), 1);
    assert_eq!([copied(), copied()], [2, 0]);
    for row in shop.results() {
        for (file, content_type) in ["video/mp4", "image/png"].into_iter().enumerate() {
            let [ours, own] =
                ["published", "urls"].map(|it| fetch(row[it][file].as_str().unwrap()));
            assert!(
                ours.0 == content_type && shown(&ours.1) == shown(&own.1),
                "{row}"
            );
        }
    }

    shop.remove(".renderonce");
    shop.call(&["ledger", "recover"]).exits(0);
    assert_eq!(copied(), 0);

    // Another form replaces the posters, which are known by their stamps.
    shop.edit("renderonce.toml", "[publish]", "[publish]\nsize = '99x99'");
    assert_eq!([copied(), copied()], [12, 0]);
}

#[test]
#[ignore = "needs checks/s3.sh"]
fn the_whole_way_from_a_feed_to_the_shop_s_file() {
    let item = |n| {
        format!(
            "<item><g:id>A{n}</g:id><g:title>Mug {n}</g:title><g:price>9.00 USD</g:price>\
             <g:link>https://shop.test/{n}</g:link><g:image_link>https://shop.test/{n}.jpg</g:image_link>\
             <g:additional_image_link>https://shop.test/{n}-b.jpg</g:additional_image_link>\
             <g:additional_image_link>https://shop.test/{n}-c.jpg</g:additional_image_link></item>"
        )
    };
    let feed = serve(format!(
        "<?xml version=\"1.0\"?><rss version=\"2.0\" xmlns:g=\"http://base.google.com/ns/1.0\">\
         <channel><title>Shop</title>{}</channel></rss>",
        (0..6).map(item).collect::<String>()
    ));
    let (shop, bucket) = (Shop::empty(), Bucket::new());
    shop.call(&["init", &feed, "--model", "gpt-image-2"])
        .exits(0);
    let settings = shop.read("renderonce.toml") + &bucket.table() + "only = 'approved'\n";
    shop.write("renderonce.toml", settings);
    assert_eq!(shop.pay(), 6);
    shop.call(&["reject", "A4"]).exits(0);
    shop.call(&["approve", "--all"]).exits(0);
    assert_eq!(
        bucket.publish(&shop, "test-secret").exits(0).json()["copied"],
        5
    );
    shop.call(&["export", "import.tsv", "--for", "merchant"])
        .exits(0);

    let (file, renders) = (shop.read("import.tsv"), shop.sandbox.renders());
    let lines: Vec<&str> = file.lines().collect();
    assert_eq!((lines[0], lines.len()), ("id\tadditional_image_link", 6));
    let mut pictures = std::collections::HashSet::new();
    for (line, n) in lines[1..].iter().zip([0, 1, 2, 3, 5]) {
        let start = format!("A{n}\thttps://shop.test/{n}-b.jpg,https://shop.test/{n}-c.jpg,");
        let (content_type, picture) = fetch(line.strip_prefix(&start).expect(line));
        let render = renders
            .iter()
            .find(|it| it.item.contains(&format!("Mug {n}")));
        assert!(
            shown(&picture) == shown(&fetch(render.unwrap().url.as_ref().unwrap()).1),
            "{line}"
        );
        assert_eq!(content_type, "image/png public, max-age=31536000");
        assert!(is_labelled(&picture) && pictures.insert(picture));
    }
    assert_eq!(shop.sandbox.bill().renders, 6);
}
