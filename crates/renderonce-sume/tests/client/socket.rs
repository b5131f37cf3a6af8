use renderonce_keys::IdempotencyKey;
use renderonce_sume::{Answer, ApiKey, Client, Media, Outcome, Request, Wire, answer};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

const API_KEY: &str = "sume_live_secret";

/// Serves one request, which ends with `end`, and gives what it heard.
async fn serve(end: &'static str, head: &str, body: &str) -> (String, JoinHandle<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let reply = match head {
        "" => String::new(),
        _ => format!(
            "HTTP/1.1 {head}\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        ),
    };
    let heard = tokio::spawn(async move {
        let (mut stream, _) = listener.accept().await.unwrap();
        let mut heard = Vec::new();
        while !heard.ends_with(end.as_bytes()) {
            assert_ne!(stream.read_buf(&mut heard).await.unwrap(), 0);
        }
        // A client that has had enough hangs up.
        let _ = stream.write_all(reply.as_bytes()).await;
        String::from_utf8(heard).unwrap()
    });
    (url, heard)
}

async fn submit(url: &str) -> Outcome {
    let client = Client::new(url.parse().unwrap(), Some(ApiKey::new(API_KEY).unwrap())).unwrap();
    assert!(!format!("{client:?}").contains(API_KEY));
    let key = IdempotencyKey::new("bf26-chunk-2").unwrap();
    client
        .send(&Request::submit("/v1/go", &key, r#"{"a":"é"}"#))
        .await
}

#[tokio::test]
async fn the_key_and_the_exact_body_are_on_the_wire() {
    let (url, heard) = serve("}", "202 Accepted", r#"{"data":{"request_id":"j1"}}"#).await;
    let outcome = submit(&url).await;
    assert!(matches!(answer(&Wire::Model, &outcome), Answer::Accepted(job) if job.id == "j1"));
    let heard = heard.await.unwrap();
    assert!(heard.starts_with("POST /v1/go HTTP/1.1\r\n"));
    assert!(heard.contains("\r\nidempotency-key: bf26-chunk-2\r\n"));
    assert!(heard.contains(&format!("\r\nauthorization: Bearer {API_KEY}\r\n")));
    assert!(heard.ends_with("\r\n\r\n{\"a\":\"é\"}"));
}

#[tokio::test]
async fn a_cut_connection_is_told_from_one_that_never_opened() {
    let (url, heard) = serve("}", "", "").await;
    assert!(matches!(
        answer(&Wire::Model, &submit(&url).await),
        Answer::Unanswered { .. }
    ));
    heard.await.unwrap();
    assert!(matches!(
        answer(&Wire::Model, &submit(&url).await),
        Answer::OutOfReach(_)
    ));
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let (elsewhere, heard_elsewhere) = serve("}", "202 Accepted", "").await;
    let (url, _) = serve(
        "}",
        &format!("307 Moved\r\nlocation: {elsewhere}/v1/go"),
        "",
    )
    .await;
    assert!(matches!(
        answer(&Wire::Model, &submit(&url).await),
        Answer::Unanswered { .. }
    ));
    assert!(!heard_elsewhere.is_finished());
}

#[tokio::test]
async fn a_reply_is_bounded_and_never_holds_the_api_key() {
    let (url, _) = serve("}", "401 No", &format!("bad key {API_KEY}")).await;
    assert_eq!(submit(&url).await.unwrap().body(), "bad key [API key]");
    let (url, _) = serve("}", "200 OK", &" ".repeat((16 << 20) + 1)).await;
    assert!(
        submit(&url)
            .await
            .unwrap_err()
            .to_string()
            .contains("16 MiB")
    );
}

#[tokio::test]
async fn plain_http_media_is_fetched_only_for_a_service_on_loopback() {
    let (url, heard) = serve("\r\n\r\n", "200 OK", "picture").await;
    let remote = Media::new(&"https://service.invalid".parse().unwrap());
    let refusal = remote.download(&url, |_| Ok(())).await.unwrap_err();
    assert!(refusal.to_string().contains("only https"));

    let local = Media::new(&url.parse().unwrap());
    assert!(
        local
            .download("file:///picture.png", |_| Ok(()))
            .await
            .is_err()
    );
    let mut bytes = Vec::new();
    let keep = |piece: &[u8]| {
        bytes.extend_from_slice(piece);
        Ok(())
    };
    local.download(&url, keep).await.unwrap();
    assert_eq!(bytes, b"picture");
    assert!(!heard.await.unwrap().contains("authorization"));
}
