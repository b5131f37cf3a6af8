//! Files on their way to and from the sandbox's media host. They are real files on the disk.

use renderonce_catalog::Upload;
use renderonce_run::service::download::{Fetched, Receiver, Wanted};
use renderonce_run::service::upload;
use renderonce_sandbox::Response;
use renderonce_sume::MediaFault;
use renderonce_sume::account::UploadPlace;

use super::World;

impl World {
    pub(super) fn put(&mut self, place: &UploadPlace, file: &Upload) -> Result<(), MediaFault> {
        self.connect()?;
        let body = upload::pieces(file)?
            .flat_map(Result::unwrap)
            .collect::<Vec<u8>>();
        let (now_ms, url) = (self.now_ms, &place.upload_url);
        successful(self.sandbox.upload(now_ms, url, file.content_type, &body))?;
        self.happen("upload");
        Ok(())
    }

    pub(super) fn get(&mut self, url: &str) -> Result<Response, MediaFault> {
        self.connect()?;
        successful(self.sandbox.download(self.now_ms, url))
    }

    pub(super) fn download(&mut self, wanted: Wanted) -> Result<Fetched, MediaFault> {
        let response = self.get(&wanted.file.url)?;
        let mut receiver = Receiver::new(wanted)?;
        let (first, second) = response.body.split_at(response.body.len() / 2);
        receiver.write(first)?;
        self.wiring.crash.crash_point();
        if response.lost {
            return Err(broken());
        }
        receiver.write(second)?;
        receiver.finish().inspect(|_| self.happen("download"))
    }

    fn connect(&mut self) -> Result<(), MediaFault> {
        match self.random.f64() < self.fault_rates.1 {
            true => Err(broken()),
            false => Ok(()),
        }
    }
}

fn broken() -> MediaFault {
    MediaFault::Other("the connection broke".into())
}

fn successful(response: Response) -> Result<Response, MediaFault> {
    match response.status {
        200..300 => Ok(response),
        status => Err(MediaFault::Status(status)),
    }
}
