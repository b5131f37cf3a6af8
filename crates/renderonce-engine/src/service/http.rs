//! The real network and clock. Calls run on a thread of their own, so that
//! they go on while the ledger waits for the disk.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use renderonce_catalog::Upload;
use renderonce_sume::account::UploadPlace;
use renderonce_sume::{Client, Media, Outcome, Request};
use sha2::{Digest, Sha256};
use tokio::runtime::Runtime;
use url::{Position, Url};

use super::{Call, Done, Service};
use crate::error::Result;
use crate::results::download;
use crate::{Error, ErrorKind};

/// How often a waiting run looks whether it was asked to stop.
const WAIT_MAX: Duration = Duration::from_millis(100);

pub(crate) struct Http {
    runtime: Runtime,
    shared: Arc<Shared>,
    ended: mpsc::Receiver<(u64, Done)>,
}

struct Shared {
    client: Client,
    media: Media,
    /// Where a sandbox's files are now, wherever they were when they were made.
    media_url: Option<String>,
    ended: mpsc::Sender<(u64, Done)>,
}

impl Http {
    pub(crate) fn new(client: Client, media_url: Option<&str>) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build();
        let runtime = runtime.map_err(|cause| Error::new(ErrorKind::Service, "service", cause))?;
        let (sender, ended) = mpsc::channel();
        let media = Media::new(client.origin());
        let shared = Shared {
            client,
            media,
            media_url: media_url.map(str::to_owned),
            ended: sender,
        };
        Ok(Self {
            runtime,
            shared: Arc::new(shared),
            ended,
        })
    }

    pub(crate) fn call(&mut self, request: Request) -> Outcome {
        super::call(self, request)
    }
}

impl Service for Http {
    fn now(&self) -> Duration {
        super::now()
    }

    fn jitter(&mut self) -> f64 {
        fastrand::f64()
    }

    fn route_of(&self, url: &str) -> Option<String> {
        self.shared.client.origin().route_of(url)
    }

    fn start(&mut self, ticket: u64, call: Call) {
        let shared = Arc::clone(&self.shared);
        self.runtime.spawn(async move {
            let done = match call {
                Call::Api(request) => Done::Api(shared.client.send(&request).await),
                Call::Put(place, upload) => Done::Transfer(shared.put(&place, upload).await),
                Call::Download(files) => Done::Transfer(shared.download(files).await),
            };
            // Nobody listens once the run has stopped.
            let _ = shared.ended.send((ticket, done));
        });
    }

    fn wait(&mut self, until: Duration) -> Vec<(u64, Done)> {
        let first = self
            .ended
            .recv_timeout(until.saturating_sub(self.now()).min(WAIT_MAX));
        first.into_iter().chain(self.ended.try_iter()).collect()
    }
}

impl Shared {
    async fn put(&self, place: &UploadPlace, upload: Upload) -> Result<Vec<u64>, String> {
        let bytes = fs_err::read(&upload.path).map_err(|cause| cause.to_string())?;
        if hex::encode(Sha256::digest(&bytes)) != upload.sha256 {
            return Err("the file has changed since the plan was made".into());
        }
        self.media
            .upload(place, bytes)
            .await
            .map_err(|cause| cause.to_string())?;
        Ok(vec![upload.size_bytes])
    }

    async fn download(
        &self,
        files: Vec<crate::results::files::Wanted>,
    ) -> Result<Vec<u64>, String> {
        let mut sizes = Vec::new();
        for mut file in files {
            if let (Some(base), Ok(url)) = (&self.media_url, Url::parse(&file.artifact.url)) {
                file.artifact.url = format!("{base}{}", &url[Position::BeforePath..]);
            }
            sizes.push(download::fetch(&self.media, &file).await?);
        }
        Ok(sizes)
    }
}
