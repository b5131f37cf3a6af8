//! Which of a product's pictures in the shop are our renders, and which of those are to go.
//!
//! A feed has our own URLs. Shopify and WooCommerce keep a copy under a URL of theirs, which is
//! known by the take's id in its name.

use percent_encoding::percent_decode_str;
use renderonce_ledger::model::TakeId;

/// A take, and the index of one of its files.
pub(super) type FileId = (TakeId, usize);

/// A file of a take that one of the product's rows has had.
pub(super) struct OwnFile {
    pub id: FileId,
    /// Where it is published, if the ledger knows.
    pub urls: Vec<String>,
    /// The [`words`] of each name that it may have been published under.
    pub names: Vec<Vec<String>>,
    /// It was rejected or replaced.
    pub is_withdrawn: bool,
}

#[derive(Default)]
pub(super) struct Ours(Vec<OwnFile>);

/// What one of the shop's URLs is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Claim {
    Theirs,
    Current(FileId),
    Withdrawn,
    /// Its name suggests a withdrawn render, but it could be someone's own work.
    Doubtful,
}

impl Ours {
    /// Rows can share a take, which is then withdrawn only if it is for all of them.
    pub(super) fn add(&mut self, file: OwnFile) {
        match self.0.iter_mut().find(|it| it.id == file.id) {
            Some(known) => {
                known.urls.extend(file.urls);
                known.names.extend(file.names);
                known.is_withdrawn &= file.is_withdrawn;
            }
            None => self.0.push(file),
        }
    }

    pub(super) fn has_withdrawn(&self) -> bool {
        self.0.iter().any(|it| it.is_withdrawn)
    }

    pub(super) fn claim(&self, url: &str) -> Claim {
        let claim = |file: &OwnFile, withdrawn| match file.is_withdrawn {
            true => withdrawn,
            false => Claim::Current(file.id),
        };
        let url = without_query(url);
        if let Some(file) = self
            .0
            .iter()
            .find(|it| it.urls.iter().any(|own| own == url))
        {
            return claim(file, Claim::Withdrawn);
        }
        let name = words(&percent_decode_str(stem(url)).decode_utf8_lossy());
        // How many words of one of the file's names it has, if only a shop's additions follow them.
        let fit = |file: &OwnFile| {
            let fits = |own: &&Vec<String>| {
                let rest = name.strip_prefix(&own[..]);
                rest.is_some_and(is_added_by_shops)
            };
            file.names.iter().filter(fits).map(Vec::len).max()
        };
        let of_its_take = self
            .0
            .iter()
            .filter(|it| name.contains(&it.id.0.to_string()));
        let fitting = of_its_take.clone().filter_map(|it| Some((fit(it)?, it)));
        if let Some((_, file)) = fitting.max_by_key(|it| it.0) {
            claim(file, Claim::Withdrawn)
        } else if let Some(file) = of_its_take.min_by_key(|it| it.is_withdrawn) {
            claim(file, Claim::Doubtful)
        } else if self.has_withdrawn() && self.0.iter().any(|it| fit(it).is_some()) {
            // A name without the take, such as the SKU, is just what a photographer's file has too.
            Claim::Doubtful
        } else {
            Claim::Theirs
        }
    }
}

pub(super) fn without_query(url: &str) -> &str {
    url.trim().split(['?', '#']).next().unwrap_or_default()
}

/// The last part of a path, without its extension.
pub(super) fn stem(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or_default();
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

/// Shops change a name's punctuation and case, and keep the rest.
pub(super) fn words(name: &str) -> Vec<String> {
    let words = name.split(|it: char| !it.is_alphanumeric());
    words
        .filter(|it| !it.is_empty())
        .map(str::to_lowercase)
        .collect()
}

/// To tell two files of one name apart WordPress adds a count, and Shopify a UUID. WordPress also
/// marks the copy that it makes of a large picture.
fn is_added_by_shops(words: &[String]) -> bool {
    let is_count = |word: &String| word.len() <= 2 && word.parse::<u8>().is_ok();
    let is_uuid = words.iter().map(String::len).eq([8, 4, 4, 4, 12])
        && words.concat().bytes().all(|it| it.is_ascii_hexdigit());
    is_uuid || words.iter().all(|word| is_count(word) || word == "scaled")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_copy_under_our_own_name_is_provably_ours() {
        let [old, new] = ["t0000000000001", "t0000000000002"]
            .map(|id| serde_json::from_value::<TakeId>(id.into()).unwrap());
        let mut ours = Ours::default();
        for (id, suffix, is_withdrawn) in [
            ((old, 0), "", true),
            ((new, 0), "", true),
            ((new, 1), "-2", false),
        ] {
            ours.add(OwnFile {
                id,
                urls: Vec::new(),
                names: vec![words(&format!("A.1-{}{suffix}", id.0)), words("A1")],
                is_withdrawn,
            });
        }
        for (name, claim) in [
            (format!("a_1-{old}.png?v=1"), Claim::Withdrawn),
            (format!("A.1-{old}-1-scaled.jpg"), Claim::Withdrawn),
            (
                format!("A.1-{old}_0b5e1f3c-9d2a-4c7e-8f10-aa12bb34cc56.png"),
                Claim::Withdrawn,
            ),
            (format!("A.1-{new}.png"), Claim::Withdrawn),
            (format!("A.1-{new}-2.png"), Claim::Current((new, 1))),
            (format!("A.1-{old}-retouched.png"), Claim::Doubtful),
            (format!("A.1-{old}-e1767225600000.png"), Claim::Doubtful),
            (format!("A.1-{old}-faded.png"), Claim::Doubtful),
            (format!("A.1-{old}-2024.png"), Claim::Doubtful),
            (format!("collage-A.1-{old}.png"), Claim::Doubtful),
            ("A1.png".into(), Claim::Doubtful),
            ("A.1-t0000000000003.png".into(), Claim::Theirs),
            (format!("{old}/front.png"), Claim::Theirs),
        ] {
            assert_eq!(
                ours.claim(&format!("https://shop.test/{name}")),
                claim,
                "{name}"
            );
        }
    }
}
