//! The page with all that it shows, in one file for someone outside.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use hashbrown::HashMap;
use renderonce_base::system::{folder_of, lock, write_whole};
use renderonce_base::{Error, Result};
use renderonce_delivery::export::make_way;
use renderonce_ledger::Ledger;
use renderonce_media::FileType;
use renderonce_photos::{Fetched, Photos, Validator};
use renderonce_run::project::Project;
use renderonce_run::results::Results;
use renderonce_run::service::locate;
use renderonce_run::standing::Standing;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::page::{self, Links};
use crate::paths::Packing;

/// Writes `review.html` and its files to `path`. What is neither on this disk nor a picture that can
/// be read stays a link.
pub fn write(
    project: &Project,
    standing: &Standing<'_>,
    photos: &Photos,
    ledger: &mut Ledger,
    path: &Path,
) -> Result<()> {
    make_way(&project.campaign, path)?;
    write_whole(path, |out| {
        let scratch = tempfile::tempdir_in(folder_of(path)).map_err(Error::file)?;
        let packing = Packing {
            copies: fetch_copies(project, (standing, photos), ledger, scratch.path())?,
            named: Mutex::default(),
        };
        // Pictures and videos are compressed already.
        let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
        let mut zip = ZipWriter::new(out);
        zip.start_file(
            "review.html",
            stored.large_file(standing.catalog.len() > 100_000),
        )
        .map_err(Error::file)?;
        page::write_to(
            project,
            (standing, photos),
            ledger,
            &Links::Packed(&packing),
            &mut zip,
        )?;
        for (name, path) in lock(&packing.named).iter() {
            let mut file = fs_err::File::open(path).map_err(Error::file)?;
            let is_large = file.metadata().map_err(Error::file)?.len() >= u32::MAX.into();
            zip.start_file(name, stored.large_file(is_large))
                .map_err(Error::file)?;
            io::copy(&mut file, &mut zip).map_err(Error::file)?;
        }
        zip.finish().map(drop).map_err(Error::file)
    })
}

/// Reads the source photos, and the rendered pictures that were never downloaded, into `folder`. The
/// small copy of a photo stands in for one that cannot be read.
fn fetch_copies(
    project: &Project,
    (standing, photos): (&Standing<'_>, &Photos),
    ledger: &mut Ledger,
    folder: &Path,
) -> Result<HashMap<String, PathBuf>> {
    let results = Results::read_to_show(&project.campaign, standing, ledger)?;
    // By the URL that the page knows: where to read it.
    let (mut copies, mut wanted) = (HashMap::new(), BTreeMap::new());
    for (row, takes) in standing
        .indexes()
        .zip(standing.takes_of(standing.indexes()))
    {
        for (url, preview) in photos.of_row(row.get()) {
            wanted.insert(url, url.to_owned());
            copies.extend(preview.map(|preview| (url.to_owned(), preview)));
        }
        let media = takes
            .into_iter()
            .flat_map(|take| results.media(standing.row(row).id(), take));
        for file in media
            .filter(|it| it.path.is_none() && it.file.is("image"))
            .map(|it| it.file)
        {
            wanted.insert(&file.url, locate(project.media_url.as_deref(), &file.url));
        }
    }
    let known_as: Vec<&str> = wanted.keys().copied().collect();
    let urls: Vec<_> = wanted
        .values()
        .map(|url| (url.as_str(), Validator::default()))
        .collect();
    let save = |at: usize, bytes: &[u8]| {
        let path = folder.join(format!(
            "{at}.{}",
            FileType::of(bytes).map_or("bin", |it| it.extension)
        ));
        fs_err::write(&path, bytes).map(|()| path)
    };
    let (mut fault, _wait) = (None, project.waits.begin("the photos"));
    let visit = |at: usize, fetched| match fetched {
        Fetched::Picture(Ok(path), _) => _ = copies.insert(known_as[at].to_owned(), path),
        Fetched::Picture(Err(cause), _) => fault = Some(Error::file(cause)),
        _ => {}
    };
    photos.fetcher().read(&urls, save, visit, &mut || Ok(()))?;
    fault.map_or(Ok(copies), Err)
}
