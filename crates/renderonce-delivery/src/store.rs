//! The bucket or folder that files are published to. Every call blocks, from any thread.

mod credentials;

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use futures_util::TryStreamExt;
use object_store::Error::{NotFound, PermissionDenied, Unauthenticated};
use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::buffered::BufWriter;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::local::LocalFileSystem;
use object_store::prefix::PrefixStore;
use object_store::{Attribute, Attributes, ObjectStore, ObjectStoreExt, RetryConfig};
use renderonce_base::system::{Waits, runtime};
use renderonce_base::{Error, ErrorKind, Result};
use renderonce_campaign::{Cloud, Destination};
use renderonce_media::Bytes;
use tokio::io::AsyncWriteExt;

use self::credentials::Variables;

/// The least that S3 takes as a part. A smaller file goes in one request.
const PART_BYTES: usize = 5 << 20;
const RETRIES: usize = 4;
const CAUSE_CHARS_MAX: usize = 600;

/// A year. It is not `immutable`, as a change of the channel's form replaces the file.
const LASTING: &str = "public, max-age=31536000";

/// What a listing tells of a file.
#[derive(Clone)]
pub struct Listed {
    pub size_bytes: u64,
    /// It changes whenever the file is written.
    pub version: Option<String>,
}

/// What a bucket serves a file with.
#[derive(Clone, Copy)]
pub struct Headers {
    pub content_type: &'static str,
    /// Caches may keep it for long.
    pub is_lasting: bool,
}

type Cause = Box<dyn std::error::Error>;

pub struct Store {
    objects: Arc<dyn ObjectStore>,
    /// The same store, if it is a folder.
    folder: Option<Arc<LocalFileSystem>>,
    /// What messages call it.
    name: String,
    variables: Variables,
    waits: Waits,
}

impl Store {
    /// Makes a folder, below `base`, that is not there yet. A bucket is not called.
    pub fn open(
        destination: &Destination,
        base: &Path,
        variables: &[(String, String)],
        waits: Waits,
    ) -> Result<Self> {
        let name = destination.to_string();
        let (objects, folder, variables): (Arc<dyn ObjectStore>, _, _) = match destination {
            Destination::Folder(path) => {
                let path = base.join(path);
                fs_err::create_dir_all(&path).map_err(Error::file)?;
                let folder = LocalFileSystem::new_with_prefix(path).map_err(Error::file)?;
                let folder = Arc::new(folder.with_fsync(true));
                (folder.clone(), Some(folder), Variables::default())
            }
            Destination::Bucket {
                cloud,
                bucket,
                prefix,
            } => {
                let variables = Variables::of(*cloud, variables, &name)?;
                let store = connect(*cloud, bucket, &variables).and_then(|store| {
                    let prefix = object_store::path::Path::parse(prefix)?;
                    Ok(Arc::new(PrefixStore::new(store, prefix)))
                });
                let store = store.map_err(|cause| variables.refusal(&name, cause))?;
                (store, None, variables)
            }
        };
        Ok(Self {
            objects,
            folder,
            name,
            variables,
            waits,
        })
    }

    /// Visits every file, with its name.
    pub fn list(&self, mut visit: impl FnMut(&str, Listed)) -> Result<()> {
        self.call("list", async {
            let files = self.objects.list(None);
            let visits = files.map_ok(|file| {
                let (size_bytes, version) = (file.size, version(file.e_tag));
                visit(
                    file.location.as_ref(),
                    Listed {
                        size_bytes,
                        version,
                    },
                );
            });
            let Err(cause) = visits.try_collect::<()>().await else {
                return Ok(());
            };
            // The library gives a refusal its kind where one file is asked for, but not in a listing.
            let probe = self.objects.head(&"any".into()).await;
            Err(probe.err().filter(is_refusal).unwrap_or(cause).into())
        })
    }

    /// Where the file with this name can be read, if there is one. A bucket's is fetched to `scratch`.
    pub fn get(&self, name: &str, scratch: &Path) -> Result<Option<PathBuf>> {
        self.call("read from", async {
            let name = object_store::path::Path::parse(name)?;
            if let Some(folder) = &self.folder {
                return Ok(Some(folder.path_to_filesystem(&name)?).filter(|it| it.is_file()));
            }
            let mut pieces = match self.objects.get(&name).await {
                Err(NotFound { .. }) => return Ok(None),
                found => found?.into_stream(),
            };
            let mut out = fs_err::File::create(scratch)?;
            while let Some(piece) = pieces.try_next().await? {
                out.write_all(&piece)?;
            }
            Ok(Some(scratch.to_owned()))
        })
    }

    /// Writes a file, which gets its name only once it is whole. Gives its version.
    pub fn put(&self, name: &str, headers: Headers, bytes: Bytes) -> Result<Option<String>> {
        self.call("write to", async {
            let (name, attributes) = self.prepare(name, headers)?;
            let put = self
                .objects
                .put_opts(&name, bytes.into(), attributes.into());
            Ok(version(put.await?.e_tag))
        })
    }

    /// The same for the file at `source`, which is sent in parts.
    pub fn put_file(&self, name: &str, headers: Headers, source: &Path) -> Result<Option<String>> {
        let mut source = fs_err::File::open(source).map_err(Error::file)?;
        self.call("write to", async {
            let (name, attributes) = self.prepare(name, headers)?;
            let mut out = BufWriter::with_capacity(self.objects.clone(), name.clone(), PART_BYTES)
                .with_max_concurrency(2)
                .with_attributes(attributes);
            if let Err(cause) = send(&mut source, &mut out).await {
                // A bucket charges for parts that are left. The cause to tell is the first one.
                let _ = out.abort().await;
                return Err(cause);
            }
            let outcome = out.shutdown().await.map_err(std::io::Error::downcast);
            outcome.map_err(|it| it.map_or_else(Cause::from, <object_store::Error>::into))?;
            Ok(version(self.objects.head(&name).await?.e_tag))
        })
    }

    fn prepare(
        &self,
        name: &str,
        headers: Headers,
    ) -> Result<(object_store::path::Path, Attributes), Cause> {
        let (name, mut attributes) = (object_store::path::Path::parse(name)?, Attributes::new());
        if let Some(folder) = &self.folder {
            // A killed copy leaves its draft, and the library would go on to `#2` beside it.
            let mut draft = folder.path_to_filesystem(&name)?.into_os_string();
            draft.push("#1");
            let _ = std::fs::remove_file(draft);
        } else {
            attributes.insert(Attribute::ContentType, headers.content_type.into());
            if headers.is_lasting {
                attributes.insert(Attribute::CacheControl, LASTING.into());
            }
        }
        Ok((name, attributes))
    }

    fn call<T>(&self, verb: &str, work: impl Future<Output = Result<T, Cause>>) -> Result<T> {
        let _wait = self.waits.begin(self.name.clone());
        runtime::block_on(work).map_err(|cause| {
            let text = self.variables.redact(&cause.to_string());
            let message = format!("cannot {verb} {}: {text:.CAUSE_CHARS_MAX$}", self.name);
            match (&self.folder, cause.downcast_ref().is_some_and(is_refusal)) {
                (Some(_), _) => Error::file(message),
                (None, true) => Error::new(ErrorKind::Credentials, "store_refused", message)
                    .with_hint("check the credentials, and that they may list, read and write there"),
                (None, false) => Error::new(ErrorKind::Service, "store", message).with_hint(
                    "check the bucket's name, its region and the endpoint. The same command goes on \
                     where this one stopped",
                ),
            }
        })
    }
}

/// Some stores quote an ETag in a header, and not in a listing.
fn version(e_tag: Option<String>) -> Option<String> {
    e_tag.map(|it| it.trim_matches('"').to_owned())
}

fn is_refusal(error: &object_store::Error) -> bool {
    matches!(error, PermissionDenied { .. } | Unauthenticated { .. })
}

async fn send(source: &mut impl Read, out: &mut BufWriter) -> Result<(), Cause> {
    loop {
        let mut piece = Vec::new();
        if source.by_ref().take(1 << 20).read_to_end(&mut piece)? == 0 {
            return Ok(());
        }
        out.put(piece.into()).await?;
    }
}

fn connect(
    cloud: Cloud,
    bucket: &str,
    variables: &Variables,
) -> object_store::Result<Box<dyn ObjectStore>> {
    // An error only means that the program has already chosen a provider.
    #[allow(deprecated)]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let retry = RetryConfig {
        max_retries: RETRIES,
        ..RetryConfig::default()
    };
    Ok(match cloud {
        Cloud::Amazon => {
            let builder = configure(AmazonS3Builder::with_config, variables);
            Box::new(builder.with_bucket_name(bucket).with_retry(retry).build()?)
        }
        Cloud::Google => {
            let builder = configure(GoogleCloudStorageBuilder::with_config, variables);
            Box::new(builder.with_bucket_name(bucket).with_retry(retry).build()?)
        }
        Cloud::Azure => {
            let builder = configure(MicrosoftAzureBuilder::with_config, variables);
            let builder = builder.with_container_name(bucket);
            Box::new(builder.with_retry(retry).build()?)
        }
    })
}

/// As the builders' `from_env`, which the engine may not call.
fn configure<B: Default, K: FromStr>(set: fn(B, K, String) -> B, variables: &Variables) -> B {
    let options = variables.options();
    let known = options.filter_map(|(name, value)| Some((name.parse().ok()?, value)));
    known.fold(B::default(), |builder, (key, value)| {
        set(builder, key, value)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_a_file_of_several_parts_arrives(to: &Destination, variables: &[(String, String)]) {
        let folder = tempfile::tempdir().unwrap();
        let (path, mut bytes) = (folder.path().join("clip"), vec![0; 2 * PART_BYTES + 7]);
        fastrand::Rng::with_seed(1).fill(&mut bytes);
        std::fs::write(&path, &bytes).unwrap();
        let store = Store::open(to, folder.path(), variables, Waits::default()).unwrap();
        let get = || {
            store
                .get("a/clip.mp4", &folder.path().join("back"))
                .unwrap()
        };
        assert_eq!(get(), None);
        let headers = Headers {
            content_type: "video/mp4",
            is_lasting: true,
        };
        let version = store.put_file("a/clip.mp4", headers, &path).unwrap();
        assert!(version.is_some() && std::fs::read(get().unwrap()).unwrap() == bytes);
        let mut listed = Vec::new();
        let note =
            |name: &str, it: Listed| listed.push((name.to_owned(), it.size_bytes, it.version));
        store.list(note).unwrap();
        assert_eq!(
            listed,
            [("a/clip.mp4".to_owned(), bytes.len() as u64, version)]
        );
    }

    #[test]
    fn a_large_file_reaches_a_folder() {
        assert_a_file_of_several_parts_arrives(&Destination::Folder("x/../public".into()), &[]);
    }

    #[test]
    #[ignore = "needs checks/s3.sh"]
    fn a_large_file_reaches_s3() {
        let endpoint = std::env::var("RENDERONCE_TEST_S3").expect("run this under checks/s3.sh");
        assert!(endpoint.starts_with("http://127.0.0.1:"), "{endpoint}");
        let bucket = Destination::Bucket {
            cloud: Cloud::Amazon,
            bucket: "media".into(),
            prefix: fastrand::u64(..).to_string(),
        };
        let variables = [
            ("AWS_ENDPOINT_URL", &*endpoint),
            ("AWS_ACCESS_KEY_ID", "test"),
            ("AWS_SECRET_ACCESS_KEY", "test-secret"),
        ];
        let variables = variables.map(|(name, value)| (name.to_owned(), value.to_owned()));
        assert_a_file_of_several_parts_arrives(&bucket, &variables);
    }
}
