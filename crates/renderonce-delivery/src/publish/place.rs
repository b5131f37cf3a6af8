//! Putting one file in its place. What is there already is replaced only if it is provably ours:
//! by its stamp, by the ledger's checksum of it, or by being a render as the service made it.

use std::path::{Path, PathBuf};

use renderonce_base::{Error, Result};
use renderonce_ledger::model::{File, TakeIndex};
use renderonce_media::{BYTES_MAX, Metadata, Stamp};
use renderonce_run::results::{Results, files};
use renderonce_run::service::Fetcher;
use renderonce_run::service::tries::is_lasting;
use renderonce_sume::MediaFault;
use tempfile::TempPath;

use super::content::{Body, Content};
use super::copy::Transfer;
use super::names::Outgoing;
use crate::register::{Note, Records};
use crate::store::{Headers, Store};

pub(super) struct Placer<'a> {
    pub results: &'a Results<'a>,
    pub records: &'a Records<'a>,
    pub store: &'a Store,
    /// `None` for an engine with no service.
    pub fetcher: Option<&'a Fetcher>,
    /// Otherwise it only finds out whether the file is there.
    pub may_write: bool,
}

pub(super) enum Outcome {
    /// It was there already, perhaps edited.
    Found(Note),
    Copied {
        note: Note,
        has_replaced: bool,
        /// The row's download, if that has been changed and so was passed over.
        edited_download: Option<PathBuf>,
    },
    /// It is not there, and was not to be written yet.
    Lacking,
    /// The trouble is this file's own.
    Failed(String),
    /// The network or the host failed, as it may for every file.
    Stumbled(String),
}

/// What the file under a name is, to the file that is to go there.
enum Occupant {
    /// That very file, in the channel's form.
    Right,
    /// The render as the service made it.
    Original,
    /// Ours, in another form or of another take.
    Outdated,
    /// That file, after someone's changes.
    Edited,
    /// Another of the row's files, after someone's changes.
    EditedEarlier,
    Foreign,
}

impl Placer<'_> {
    /// `scratch` is a path with no extension, for files on their way.
    pub(super) fn place(&self, transfer: &Transfer<'_>, scratch: &Path) -> Result<Outcome> {
        let outgoing = transfer.outgoing;
        let present = match transfer.listed {
            Some(_) => self.read_back(&outgoing.name, scratch)?,
            None => None,
        };
        let found = |content: &Content, metadata: &Metadata, is_edited| {
            let version = transfer.listed.as_ref().and_then(|it| it.version.clone());
            let note = self.note(outgoing, content, metadata, version);
            Ok(Outcome::Found(Note { is_edited, ..note }))
        };
        let has_replaced = present.is_some();
        let mut original = None;
        if let Some(present) = present {
            let metadata = present.metadata();
            match self.judge(transfer, &present, metadata.stamp.as_ref(), scratch) {
                Ok(Occupant::Right) => return found(&present, &metadata, false),
                Ok(Occupant::Edited) => return found(&present, &metadata, true),
                Ok(Occupant::Original) => original = Some(present),
                Ok(Occupant::Outdated) => {}
                Ok(other) => return Ok(self.refusal(outgoing, &other)),
                Err(fault) => return Ok(unfetched(&fault)),
            }
        }
        let is_there = original.is_some();
        let (original, edited_download) = match original {
            Some(original) => (original, None),
            None if !self.may_write => return Ok(Outcome::Lacking),
            None => match self.original(outgoing.id, outgoing.take, outgoing.file, scratch) {
                Ok(found) => found,
                Err(fault) => return Ok(unfetched(&fault)),
            },
        };
        let content = match self.formed(outgoing, &original) {
            Err(cause) => return Ok(Outcome::Failed(cause)),
            Ok(Some(formed)) => formed,
            Ok(None) if is_there => return found(&original, &original.metadata(), false),
            Ok(None) if outgoing.file().is_svg() && !original.is_plain_svg => {
                let cause = "it is an SVG that could run a script on the shop's site";
                return Ok(Outcome::Failed(cause.to_owned()));
            }
            Ok(None) => original,
        };
        if !self.may_write {
            return Ok(Outcome::Lacking);
        }
        let headers = Headers {
            content_type: outgoing.content_type,
            is_lasting: outgoing.names_take,
        };
        let version = match &content.body {
            Body::Picture(bytes) => self.store.put(&outgoing.name, headers, bytes.clone())?,
            Body::File(path) => self.store.put_file(&outgoing.name, headers, path)?,
        };
        Ok(Outcome::Copied {
            note: self.note(outgoing, &content, &content.metadata(), version),
            has_replaced,
            edited_download,
        })
    }

    fn read_back(&self, name: &str, scratch: &Path) -> Result<Option<Content>> {
        let scratch =
            TempPath::try_from_path(scratch.with_extension("old")).map_err(Error::file)?;
        let Some(path) = self.store.get(name, &scratch)? else {
            return Ok(None);
        };
        let mut content = Content::read(&path).map_err(Error::file)?;
        content.scratch = Some(scratch);
        Ok(Some(content))
    }

    fn judge(
        &self,
        transfer: &Transfer<'_>,
        present: &Content,
        stamp: Option<&Stamp>,
        scratch: &Path,
    ) -> Result<Occupant, MediaFault> {
        let (outgoing, history) = (transfer.outgoing, self.results.standing.history);
        let Outgoing { id, take, file, .. } = *outgoing;
        // A name that holds its take never had another, so somebody has put that one there.
        let takes = transfer.takes.iter().filter(|_| !outgoing.names_take);
        let take_ids = takes.clone().map(|&it| history.take_id(history.take(it)));
        let stamp_start = format!("{} {file} ", outgoing.take_id);
        let is_stamped_as_it = stamp.is_some_and(|it| it.note.starts_with(&stamp_start));
        let is_stamped_for_row = stamp.is_some_and(|it| {
            take_ids
                .clone()
                .any(|id| it.note.starts_with(&id.to_string()))
        });
        let holders = transfer.holders.iter().filter(|it| it.row_id == id);
        let is_recorded = holders
            .clone()
            .filter_map(|it| Note::of(it))
            .any(|it| it.sha256 == present.sha256 && !it.is_edited);
        let is_intact = stamp.is_some_and(|it| it.is_intact);
        if is_intact && stamp.is_some_and(|it| it.note == stamp_note(outgoing)) {
            return Ok(Occupant::Right);
        } else if present.is(outgoing.file()) == Some(true) {
            return Ok(Occupant::Original);
        } else if is_intact && (is_stamped_as_it || is_stamped_for_row) {
            return Ok(Occupant::Outdated);
        }

        let is_render = |take: TakeIndex, at: usize, file: &File| match present.is(file) {
            Some(is_it) => Ok(is_it),
            None if stamp.is_some() => Ok(false),
            None => (self.original(id, take, at, scratch)).map(|it| it.0.sha256 == present.sha256),
        };
        let record = self.records.find(history, id, take, file);
        let record = record.filter(|(record, _)| record.name == outgoing.name);
        let note = record.as_ref().and_then(|(_, note)| note.as_ref());
        let is_as_noted =
            |it: &Note| it.sha256 == present.sha256 && it.form == outgoing.form_text();
        if note.is_some_and(|it| is_as_noted(it) && !it.is_edited) {
            return Ok(Occupant::Right);
        } else if is_render(take, file, outgoing.file())? {
            return Ok(Occupant::Original);
        }
        let is_earlier_render = |&take: &TakeIndex| {
            let files = self.results.ending(take).into_iter();
            let mut files = files.flat_map(|it| it.files.iter().enumerate());
            files.any(|(at, file)| is_render(take, at, file) == Ok(true))
        };
        Ok(if is_recorded || takes.clone().any(is_earlier_render) {
            Occupant::Outdated
        } else if outgoing.names_take || record.is_some() || is_stamped_as_it {
            Occupant::Edited
        } else if is_stamped_for_row || holders.count() > 0 {
            Occupant::EditedEarlier
        } else {
            Occupant::Foreign
        })
    }

    fn refusal(&self, Outgoing { name, .. }: &Outgoing<'_>, occupant: &Occupant) -> Outcome {
        let cause = match occupant {
            Occupant::EditedEarlier => {
                format!("`{name}` is an earlier take that someone has edited")
            }
            _ => format!(
                "another file is there as `{name}`, and nothing shows that it was published for this row"
            ),
        };
        Outcome::Failed(format!(
            "{cause}. Move it away, or put {{{{ render.take }}}} in `name` under [{}]",
            self.records.channel.table()
        ))
    }

    /// A file as the service made it, and the row's download if that is something else by now.
    fn original(
        &self,
        id: &str,
        index: TakeIndex,
        file: usize,
        scratch: &Path,
    ) -> Result<(Content, Option<PathBuf>), MediaFault> {
        let (campaign, history) = (self.results.campaign, self.results.standing.history);
        let missing = |cause: &str| MediaFault::Other(cause.to_owned());
        let take = history.take(index);
        let ending = self.results.ending(index);
        let ending = ending.ok_or_else(|| missing("the take has not ended"))?;
        let name = files::name(id, &take.fingerprint, take.number, ending, file);
        let path = campaign.results_path().join(&name);
        let content = match Content::downloaded(&path, &ending.files[file]) {
            Some((content, place)) if place == path => return Ok((content, None)),
            Some((content, _)) => content,
            None => {
                let fetcher = self.fetcher;
                let fetcher =
                    fetcher.ok_or_else(|| missing("there is no client of the service"))?;
                let wire = campaign.wire_of(&history.scope_of(take));
                Content::fetch(fetcher, &wire, (ending, file), scratch)?
            }
        };
        let is_edited = Content::read(&path).is_ok_and(|it| it.sha256 != content.sha256);
        Ok((
            content,
            is_edited.then(|| campaign.results_dir().join(name)),
        ))
    }

    /// `None` if the original has the channel's form as it is.
    fn formed(
        &self,
        outgoing: &Outgoing<'_>,
        original: &Content,
    ) -> Result<Option<Content>, String> {
        match (outgoing.form, &original.body) {
            (Some(form), Body::Picture(bytes)) => {
                let formed = form.apply(bytes, &stamp_note(outgoing));
                let formed = formed.map_err(|cause| format!("the picture {cause}"))?;
                Ok(formed.map(Content::of_picture))
            }
            (Some(form), Body::File(_)) if !form.is_lossless() => Err(format!(
                "the file is no picture of at most {BYTES_MAX} bytes, and so cannot be converted"
            )),
            _ => Ok(None),
        }
    }

    fn note(
        &self,
        outgoing: &Outgoing<'_>,
        content: &Content,
        metadata: &Metadata,
        version: Option<String>,
    ) -> Note {
        let video = content.video().unwrap_or_default();
        Note {
            take: outgoing.take_id,
            form: outgoing.form_text(),
            sha256: content.sha256.clone(),
            bytes: content.size_bytes,
            version,
            is_edited: false,
            is_labelled: metadata.is_labelled,
            size: metadata.size.or(video.size),
            duration_ms: video.duration_ms,
        }
    }
}

/// Published pictures hold this text, and one is made again when it differs.
fn stamp_note(outgoing: &Outgoing<'_>) -> String {
    let Outgoing { take_id, file, .. } = outgoing;
    format!("{take_id} {file} {}", outgoing.form_text())
}

fn unfetched(fault: &MediaFault) -> Outcome {
    let cause = format!("it is not on this disk, and cannot be fetched: {fault}");
    match is_lasting(fault) {
        true => Outcome::Failed(cause),
        false => Outcome::Stumbled(cause),
    }
}
