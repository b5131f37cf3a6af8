//! The name that each file gets at the destination.

use hashbrown::HashMap;
use renderonce_base::{Error, ErrorKind, Result};
use renderonce_ledger::model::{Ending, File, RowIndex, TakeIndex};
use renderonce_run::results::{Results, files};

/// Most file systems allow 255 bytes, and a draft's name is a little longer.
const PART_BYTES_MAX: usize = 240;
/// Buckets allow 1,024 bytes, with their prefix.
const NAME_BYTES_MAX: usize = 800;

/// One file of a row that is to be at the destination.
pub(super) struct Outgoing<'a> {
    pub id: &'a str,
    pub take: TakeIndex,
    pub ending: &'a Ending,
    /// Its index among the ending's files.
    pub file: usize,
    pub name: String,
}

impl Outgoing<'_> {
    pub(super) fn file(&self) -> &File {
        &self.ending.files[self.file]
    }
}

/// Every file of every row that may be published, in the catalog's order. Fails unless each has a
/// good name of its own.
pub(super) fn outgoing<'a>(results: &'a Results<'_>) -> Result<Vec<Outgoing<'a>>> {
    let (campaign, standing) = (results.campaign, results.standing);
    let render = |row: usize| {
        let take = results.publishable(RowIndex::new(row))?;
        let take_id = standing.history.take_id(standing.history.take(take));
        let id = results.catalog.row(row).id();
        Some(vec![id.to_owned(), take_id.to_string()])
    };
    let (template, mut stems) = (campaign.name_template()?, Vec::new());
    let visit = |row, stem| stems.push((RowIndex::new(row), stem));
    let reading = campaign
        .reader
        .texts(results.catalog, &template, render, visit);
    reading.map_err(|error| campaign.catalog_error(error))?;

    let (mut all, mut owners) = (Vec::new(), HashMap::new());
    for (row, stem) in stems {
        let (id, line) = (standing.row(row).id(), standing.row(row).line());
        let stem = stem.and_then(checked).map_err(|cause| {
            let message = format!("the row `{id}` on line {line} has no name to publish: {cause}");
            refusal("bad_name", message)
                .with_hint("mend that row, or change `name` under [publish]")
        })?;
        let Some((take, ending)) = standing
            .shown(row)
            .and_then(|take| Some((take, results.ending(take)?)))
        else {
            continue;
        };
        for (file, suffix) in suffixes(&ending.files).into_iter().enumerate() {
            let stem = format!("{stem}{suffix}");
            // Some disks, and some shops, take two cases for one name.
            if let Some((other, other_line)) = owners.insert(stem.to_lowercase(), (id, line)) {
                let message = format!(
                    "the rows `{other}` and `{id}` (lines {other_line} and {line}) would both be \
                     published as `{stem}`"
                );
                return Err(refusal("name_clash", message).with_hint(
                    "in `name` under [publish], use what tells them apart, such as a column, each \
                     name of the matrix, or {{ render.take }}",
                ));
            }
            let (_, extension) = files::published_kind(&ending.files[file]);
            all.push(Outgoing {
                id,
                take,
                ending,
                file,
                name: format!("{stem}.{extension}"),
            });
        }
    }
    Ok(all)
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
fn suffixes(files: &[File]) -> Vec<String> {
    let mut counts = [0, 0];
    let suffix = |file: &File| {
        let is_poster = file.is_poster_among(files);
        let count = &mut counts[usize::from(is_poster)];
        *count += 1;
        let word = if is_poster { "-poster" } else { "" };
        match *count {
            1 => word.to_owned(),
            number => format!("{word}-{number}"),
        }
    };
    files.iter().map(suffix).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn posters_and_further_files_are_counted_apart() {
        let file = |kind| serde_json::from_value(json!({"url": "", "type": kind})).unwrap();
        let files = ["image", "video", "video", "image"].map(file);
        assert_eq!(suffixes(&files), ["-poster", "", "-2", "-poster-2"]);
        assert_eq!(suffixes(&["image", "image"].map(file)), ["", "-2"]);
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
