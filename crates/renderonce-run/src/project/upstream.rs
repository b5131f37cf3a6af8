//! The files of the campaigns that this one builds on. They are only read: a run never runs its upstream.

use std::path::{Component, Path, PathBuf};

use hashbrown::{HashMap, HashSet};
use renderonce_base::{Action, Error, ErrorKind, Result};
use renderonce_campaign::{Campaign, FILE_NAME, Upstream};
use renderonce_catalog::{Catalog, Combination, ReadOptions, Reader, Upload, UpstreamFile};
use renderonce_ledger::model::{FileState, RowIndex, TakeVerdict};

use super::{Opened, Project};
use crate::report::RowStatus;
use crate::results::Results;
use crate::service::download::is_no_render;
use crate::standing::Standing;

/// An upstream's rows, and what each has to give.
struct Offer {
    path: PathBuf,
    catalog: Catalog,
    files: Vec<UpstreamFile>,
}

impl Project {
    /// Brings the catalog's file up to date with its feed, if it has one, unless `check` fails first.
    pub fn refresh(&self, check: &dyn Fn() -> Result<()>) -> Result<()> {
        let _wait = self.waits.begin("the feed to arrive");
        self.campaign.refresh(check)
    }

    /// Reads the catalog, and before it each upstream that its item uses.
    pub fn catalog(&self) -> Result<Catalog> {
        self.read(&self.campaign.reader)
    }

    /// The same, as it would be with this `[item]`.
    pub fn catalog_with_item(&self, item: &serde_json::Value) -> Result<Catalog> {
        let reader = self.campaign.reader.with_item(item);
        self.read(&reader.map_err(|error| self.campaign.catalog_error(error))?)
    }

    fn read(&self, reader: &Reader) -> Result<Catalog> {
        let catalog = self.with_upstreams(|options| {
            let _wait = self.waits.begin("the catalog to be read");
            reader.read_with(ReadOptions {
                hashes: Some(&self.campaign.hashes_path()),
                ..options
            })
        })?;
        catalog.map_err(|error| self.campaign.catalog_error(error))
    }

    /// Reads each upstream that the item uses, and gives `read` the options that find their files.
    pub fn with_upstreams<T>(&self, read: impl FnOnce(ReadOptions<'_>) -> T) -> Result<T> {
        let mut offers = HashMap::new();
        for upstream in self.campaign.used_upstreams() {
            offers.insert(upstream.name.as_str(), self.offer_of(upstream)?);
        }
        let find = |name: &str, product: &str, combination: Combination<'_>| {
            let unused = || UpstreamFile::Waiting(format!("the campaign no longer uses {name}"));
            offers
                .get(name)
                .map_or_else(unused, |offer| offer.file(product, combination))
        };
        Ok(read(ReadOptions {
            upstream: Some(&find),
            hashes: None,
        }))
    }

    fn offer_of(&self, upstream: &Upstream) -> Result<Offer> {
        let path = shortened(self.campaign.folder.join(&upstream.campaign));
        let within = |error: Error| {
            error.within(format!(
                "[upstream.{}] of {}",
                upstream.name,
                self.campaign.path.display()
            ))
        };
        let mut campaign = Campaign::load(&path).map_err(|error| match error.code() {
            "no_campaign" => (self.campaign)
                .setting_error(&format!("upstream.{}.campaign", upstream.name), error)
                .with_hint("name the other campaign's file or folder, relative to this file"),
            _ => within(error),
        })?;
        campaign.is_sandbox = self.campaign.is_sandbox;
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let downstream = [&self.downstream[..], &[real(&self.campaign.path)]].concat();
        if downstream.contains(&real(&campaign.path)) {
            let message = format!(
                "it leads back to {}, so the campaigns wait for each other",
                campaign.path.display()
            );
            let error = Error::new(ErrorKind::Input, "upstream_cycle", message);
            return Err(within(
                error.with_hint("remove one of the [upstream] tables of the cycle"),
            ));
        }
        let project = Self {
            downstream,
            ..self.for_campaign(campaign)
        };
        let Opened {
            catalog,
            history,
            mut ledger,
            ..
        } = project.open().map_err(within)?;
        let standing = Standing::new(&catalog, &history);
        let results = Results::read(&project.campaign, &standing, &mut ledger)?;
        let file = |row| match ready_file(&results, row, upstream.needs_approval) {
            Ok(upload) => UpstreamFile::Ready(upload),
            Err((cause, action)) => {
                let cure = self
                    .wording
                    .as_ref()
                    .map(|word| word(&Action::InCampaign(path.clone(), action.into())));
                let cure = cure.map_or(String::new(), |cure| format!("; {cure}"));
                UpstreamFile::Waiting(format!("its {} {cause}{cure}", upstream.name))
            }
        };
        let files = standing.indexes().map(file).collect();
        drop(results);
        drop(standing);
        Ok(Offer {
            path,
            catalog,
            files,
        })
    }
}

/// The names of the campaigns that `campaign` builds on, directly or through others.
pub fn names(campaign: &Campaign) -> HashSet<String> {
    let upstreams_of = |campaign: &Campaign| -> Vec<Campaign> {
        let load = |it: &Upstream| Campaign::load(campaign.folder.join(&it.campaign)).ok();
        campaign.used_upstreams().filter_map(load).collect()
    };
    let (mut names, mut unvisited) = (HashSet::new(), upstreams_of(campaign));
    while let Some(upstream) = unvisited.pop() {
        if names.insert(upstream.name.clone()) {
            unvisited.extend(upstreams_of(&upstream));
        }
    }
    names
}

/// `photos` for `videos/../photos`, unless a link makes them two places. A campaign in the
/// current folder is named by its file.
fn shortened(path: PathBuf) -> PathBuf {
    let mut short = PathBuf::new();
    for part in path.components() {
        match (part, short.components().next_back()) {
            (Component::ParentDir, Some(Component::Normal(_))) => drop(short.pop()),
            _ => short.push(part),
        }
    }
    let is_here = short.components().all(|part| part == Component::CurDir);
    match (
        Path::new(".").join(&short).canonicalize(),
        path.canonicalize(),
    ) {
        (Ok(one), Ok(other)) if one == other && is_here => FILE_NAME.into(),
        (Ok(one), Ok(other)) if one == other => short,
        _ => path,
    }
}

impl Offer {
    fn file(&self, product: &str, combination: Combination<'_>) -> UpstreamFile {
        let (path, id) = (self.path.display(), |row: usize| self.catalog.row(row).id());
        match self.catalog.matching(product, combination)[..] {
            [] => UpstreamFile::Waiting(format!(
                "{path} has no row for it; rows are matched by their id and their matrix values"
            )),
            [row] => self.files[row].clone(),
            [first, second, ..] => UpstreamFile::Invalid(format!(
                "it matches several rows of {path}, such as `{}` and `{}`: copy that \
                 campaign's [matrix] into this one, and keep the values that you want",
                id(first),
                id(second)
            )),
        }
    }
}

/// The file that a row gives. The error ends a sentence about it, and has what would help.
fn ready_file(
    results: &Results<'_>,
    row: RowIndex,
    needs_approval: bool,
) -> Result<Upload, (&'static str, Action)> {
    let (standing, own) = (results.standing, results.standing.of(row));
    let take = match (
        own.shown,
        own.shown.and_then(|take| standing.history.verdict(take)),
        own.status,
    ) {
        // An approved take stays the row's while another is made.
        (Some(take), Some(TakeVerdict::Approved), _) => take,
        (_, Some(TakeVerdict::Rejected), RowStatus::Done) => {
            return Err(("is rejected", Action::Review));
        }
        (_, _, RowStatus::Done) if needs_approval => {
            return Err(("is not approved yet", Action::Review));
        }
        (Some(take), _, RowStatus::Done) if standing.history.is_held(take) => {
            return Err(("is flagged", Action::Review));
        }
        (Some(take), _, RowStatus::Done) => take,
        (.., RowStatus::Running) => return Err(("is being rendered", Action::Finish)),
        (.., RowStatus::Failed) => return Err(("has failed", Action::Status)),
        (.., RowStatus::InDoubt) => return Err(("is in doubt", Action::Status)),
        (.., RowStatus::Invalid) => return Err(("has an invalid row", Action::Status)),
        (.., RowStatus::Waiting) => return Err(("waits for an earlier step", Action::Status)),
        (.., RowStatus::Again) => return Err(("is marked for another take", Action::Run)),
        (.., RowStatus::Changed) => return Err(("is out of date", Action::Run)),
        _ => return Err(("is not rendered yet", Action::Run)),
    };
    let absent = || match results.campaign.download {
        true => ("is not on this disk", Action::Download),
        false => (
            "is not on this disk, as its campaign has `download = false`: remove that line",
            Action::Download,
        ),
    };
    let (at, file) = results
        .ending(take)
        .and_then(|it| {
            it.main_files()
                .find(|(at, _)| results.picked(take).is_none_or(|it| it == *at))
        })
        .ok_or_else(absent)?;
    let path = results
        .media(standing.row(row).id(), take)
        .swap_remove(at)
        .path;
    if path.is_none() && file.state == FileState::Gone {
        return Err((
            "is gone from the service",
            Action::Redo(vec![standing.row(row).id().to_owned()]),
        ));
    }
    let path = results.campaign.folder.join(path.ok_or_else(absent)?);
    let mut sha256 = [0; 32];
    match (file.state, &file.checksum_sha256, file.size_bytes) {
        (FileState::Fetched, Some(hash), Some(size))
            if hex::decode_to_slice(hash, &mut sha256).is_ok() =>
        {
            Ok(Upload::new(sha256, path, size))
        }
        // The service's own checksum may be wrong, and the item must hold the file's.
        _ if is_no_render(&path, file).is_ok_and(|is_wrong| !is_wrong) => {
            Upload::of_file(path).map_err(|_| absent())
        }
        _ => Err(absent()),
    }
}
