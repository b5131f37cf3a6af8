//! The name that each file gets at the destination.

use hashbrown::{HashMap, HashSet};
use renderonce_base::{Error, ErrorKind, Result};
use renderonce_campaign::{Campaign, Channel, plain_name};
use renderonce_keys::Fingerprint;
use renderonce_ledger::model::{Ending, File, RowIndex, TakeId, TakeIndex};
use renderonce_media::Form;
use renderonce_run::results::{Results, files};

use crate::choice::{self, Choice};
use crate::register::{Records, Register};
use crate::report::FileToPublish;

/// Most file systems allow 255 bytes, and a draft's name is a little longer.
const PART_BYTES_MAX: usize = 240;
/// Buckets allow 1,024 bytes, with their prefix.
const NAME_BYTES_MAX: usize = 800;

/// One file of a row that is to be at the destination.
pub(super) struct Outgoing<'a> {
    pub row: RowIndex,
    pub id: &'a str,
    pub take: TakeIndex,
    pub take_id: TakeId,
    pub ending: &'a Ending,
    /// Its index among the ending's files.
    pub file: usize,
    pub name: String,
    /// The name holds the take's id, and so never stands for another render.
    pub names_take: bool,
    pub content_type: &'static str,
    /// `None` for anything but a picture.
    pub form: Option<&'a Form>,
}

impl Outgoing<'_> {
    pub(super) fn file(&self) -> &File {
        &self.ending.files[self.file]
    }

    pub(super) fn form_text(&self) -> String {
        self.form.map(Form::to_string).unwrap_or_default()
    }

    pub(super) fn listed(&self, records: &Records<'_>) -> FileToPublish {
        FileToPublish {
            id: self.id.to_owned(),
            name: self.name.clone(),
            url: records.url(&self.name),
        }
    }
}

/// A channel's destination, as the start of its files' paths. Some disks, and some shops, take two
/// cases for one name.
pub(super) fn folder(campaign: &Campaign, channel: &Channel) -> String {
    let place = campaign.destination(channel).to_string().to_lowercase();
    format!("{}/", place.trim_start_matches("./"))
}

/// For each channel, every file of every row that is ready, in the catalog's order. Fails unless
/// each has a good name of its own.
pub(super) fn outgoing<'a>(
    results: &'a Results<'_>,
    register: &Register<'a>,
    choices: &[Vec<Choice>],
) -> Result<Vec<Vec<Outgoing<'a>>>> {
    let all = register.0.iter().zip(choices);
    let all = all.map(|(records, choices)| of_channel(results, records, choices));
    let all = all.collect::<Result<Vec<_>>>()?;
    let mut owners = HashMap::new();
    for (Records { channel, .. }, outgoing) in register.0.iter().zip(&all).filter(|_| all.len() > 1)
    {
        let folder = folder(results.campaign, channel);
        for Outgoing { name, .. } in outgoing {
            if let Some(other) = owners.insert(folder.clone() + &name.to_lowercase(), channel) {
                let (other, table) = (other.table(), channel.table());
                let message = format!("[{other}] and [{table}] would both publish `{name}`");
                return Err(refusal("name_clash", message)
                    .with_hint("give one of them another `to` or another `name`"));
            }
        }
    }
    Ok(all)
}

fn of_channel<'a>(
    results: &'a Results<'_>,
    records: &Records<'a>,
    choices: &[Choice],
) -> Result<Vec<Outgoing<'a>>> {
    let (channel, standing) = (records.channel, results.standing);
    let mut stems = Vec::new();
    match results.campaign.name_template(channel)? {
        Some(template) => {
            choice::texts(results, choices, &template, |row, it| stems.push((row, it)))?
        }
        None => stems = default_stems(results, records, choices),
    }
    let (mut all, mut owners, table) = (Vec::new(), HashMap::new(), channel.table());
    for (row, stem) in stems {
        let (id, line) = (standing.row(row).id(), standing.row(row).line());
        let stem = stem.and_then(checked).map_err(|cause| {
            let message = format!("the row `{id}` on line {line} has no name to publish: {cause}");
            refusal("bad_name", message)
                .with_hint(format!("mend that row, or change `name` under [{table}]"))
        })?;
        let take = choices[row.get()].take();
        let Some((take, ending)) = take.and_then(|take| Some((take, results.ending(take)?))) else {
            continue;
        };
        let take_id = standing.history.take_id(standing.history.take(take));
        let names_take = stem.contains(&take_id.to_string());
        let chosen = choice::files(results, take);
        // Under a name that holds the take, a file keeps its number whichever others are chosen.
        let is_counted = |at| names_take || chosen.iter().any(|it| it.0 == at);
        let suffixes = suffixes(&ending.files, is_counted);
        for &(file, own) in &chosen {
            let stem = format!("{stem}{}", suffixes[file]);
            if let Some((other, other_line)) = owners.insert(stem.to_lowercase(), (id, line)) {
                let message = format!(
                    "the rows `{other}` and `{id}` (lines {other_line} and {line}) would both be \
                     published as `{stem}`"
                );
                return Err(refusal("name_clash", message).with_hint(format!(
                    "in `name` under [{table}], use what tells them apart, such as a column, each \
                     name of the matrix, or {{{{ render.take }}}}"
                )));
            }
            let kind = files::published_kind(own);
            let form = (own.is("image") || kind.0.starts_with("image/")).then_some(&channel.form);
            let (content_type, extension) =
                form.and_then(|it| it.format).map_or(kind, |it| it.kind());
            all.push(Outgoing {
                row,
                id,
                take,
                take_id,
                ending,
                file,
                name: format!("{stem}.{extension}"),
                names_take,
                content_type,
                form,
            });
        }
    }
    Ok(all)
}

/// A row's id and its take's. Where that would be another row's name too, or too long, a digest of
/// the id is added. The plain name goes to the row that has it already.
fn default_stems(
    results: &Results<'_>,
    records: &Records<'_>,
    choices: &[Choice],
) -> Vec<(RowIndex, Result<String, String>)> {
    let (standing, history) = (results.standing, results.standing.history);
    let claim = |row: RowIndex| {
        let index = choices[row.get()].take()?;
        let (id, take) = (standing.row(row).id(), history.take(index));
        let take_id = history.take_id(take);
        let stem = format!("{}-{take_id}", plain_name(id));
        let longer = || longer_stem(id, take_id);
        let mut files = 0..results.ending(index)?.files.len();
        let record = files.find_map(|file| records.find(history, id, index, file));
        let name = record.map_or("", |(record, _)| &record.name);
        let has_it = name.starts_with(&stem);
        let needs_longer = stem.len() > PART_BYTES_MAX
            || (!has_it && !name.is_empty() && name.starts_with(&longer()));
        // With no ledger, the row that the take was made for is the likeliest to have it.
        let rank = (!has_it, history.snapshot.row_id(take) != id, id);
        Some((
            rank,
            row,
            if needs_longer { longer() } else { stem },
            take_id,
        ))
    };
    let mut claims: Vec<_> = standing.indexes().filter_map(claim).collect();
    claims.sort_unstable_by_key(|it| it.0);
    let mut given = HashSet::new();
    let settle = |((.., id), row, stem, take_id): (
        (bool, bool, &str),
        RowIndex,
        String,
        TakeId,
    )| {
        match given.insert(stem.to_lowercase()) {
            true => (row, Ok(stem)),
            false => (row, Ok(longer_stem(id, take_id))),
        }
    };
    let mut stems: Vec<_> = claims.into_iter().map(settle).collect();
    stems.sort_unstable_by_key(|it| it.0);
    stems
}

fn longer_stem(id: &str, take_id: TakeId) -> String {
    format!(
        "{:.100}-{:.12}-{take_id}",
        plain_name(id),
        Fingerprint::of(id)
    )
}

fn refusal(code: &'static str, cause: String) -> Error {
    Error::new(ErrorKind::Input, code, cause + ". Nothing was published")
}

/// Values are plain already, so this is about the template's own text, and about lengths.
fn checked(stem: String) -> Result<String, String> {
    let is_unfit = |c: char| c.is_control() || r#"\:*?"<>|#"#.contains(c);
    let parts = || stem.split('/');
    let cause = if let Some(character) = stem.chars().find(|&c| is_unfit(c)) {
        format!("holds {character:?}, which a file's name cannot")
    } else if parts().any(|part| part.trim_matches(['.', ' ']).is_empty()) {
        "is blank before, between or after its slashes, or has only dots there".to_owned()
    } else if stem.len() > NAME_BYTES_MAX || parts().any(|part| part.len() > PART_BYTES_MAX) {
        format!("is longer than {NAME_BYTES_MAX} bytes, or than {PART_BYTES_MAX} between slashes")
    } else if cfg!(windows) && parts().any(files::is_device) {
        "is a name that Windows keeps for a device".to_owned()
    } else {
        return Ok(stem);
    };
    Err(format!("`{stem:.80}` {cause}"))
}

/// What follows the row's name for each file: nothing, `-2`, `-poster`, `-poster-2` and so on.
pub(crate) fn suffixes(files: &[File], is_counted: impl Fn(usize) -> bool) -> Vec<String> {
    let mut counts = [0, 0];
    let suffix = |(at, file): (usize, &File)| {
        let is_poster = file.is_poster_among(files);
        let count = &mut counts[usize::from(is_poster)];
        *count += usize::from(is_counted(at));
        let word = if is_poster { "-poster" } else { "" };
        match *count {
            0 | 1 => word.to_owned(),
            number => format!("{word}-{number}"),
        }
    };
    files.iter().enumerate().map(suffix).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn posters_and_further_files_are_counted_apart() {
        let file = |kind| serde_json::from_value(json!({"url": "", "type": kind})).unwrap();
        let files = ["image", "video", "video", "image"].map(file);
        assert_eq!(
            suffixes(&files, |_| true),
            ["-poster", "", "-2", "-poster-2"]
        );
        let pictures = ["image"; 3].map(file);
        assert_eq!(suffixes(&pictures, |at| at > 0), ["", "", "-2"]);
    }

    #[test]
    fn a_name_stays_inside_the_destination() {
        assert!(checked("frühling 26/a.b/S1".into()).is_ok());
        let long = "x".repeat(PART_BYTES_MAX + 1);
        for stem in ["", "/a", "a/", "a//b", "../a", "a\\b", "C:a", "a\n", &long] {
            assert!(checked(stem.into()).is_err(), "{stem}");
        }
    }
}
