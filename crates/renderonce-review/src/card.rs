//! One row as the page is told of it. What a row lacks is left out, as a file holds every row.

use std::borrow::Cow;
use std::ops::Not;
use std::path::{Path, PathBuf};

use hashbrown::HashMap;
use renderonce_base::Result;
use renderonce_delivery::export::{shortened, web_link};
use renderonce_ledger::Ledger;
use renderonce_ledger::model::{
    Decision, DecisionId, Ending, File, RowIndex, TakeId, TakeIndex, TakeVerdict,
};
use renderonce_media::Flag;
use renderonce_photos::Photos;
use renderonce_run::report::{ChangedMember, RowStatus};
use renderonce_run::results::{MediaFile, Results};
use renderonce_run::standing::changes;
use renderonce_sume::Usd;
use serde::Serialize;
use serde_json::value::RawValue;

use super::index::Index;
use super::sent::{self, Sent};
use super::short_fingerprint;
use super::totals::Pricing;

const ERROR_CHARS_MAX: usize = 2_000;
const SHARERS_NAMED_MAX: usize = 3;

#[derive(Serialize)]
pub(crate) struct Card<'a> {
    row: u32,
    id: &'a str,
    /// The id without its combination, where there is a matrix.
    #[serde(skip_serializing_if = "Option::is_none")]
    product: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    combination: Option<usize>,
    title: &'a str,
    status: RowStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Cow<'a, str>>,
    item: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fingerprint: Option<String>,
    /// Of another take, in millionths of a dollar.
    #[serde(skip_serializing_if = "Option::is_none")]
    price: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    shares: Option<Shares<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    changes: Option<&'a [ChangedMember]>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    uploads: Vec<Source<'a>>,
    /// Copies of the photos that the item names, by their URLs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    copies: Vec<(&'a str, String)>,
    #[serde(skip_serializing_if = "Not::not")]
    has_new_take: bool,
    /// The row's latest decision, which one that is made on this card has seen.
    #[serde(skip_serializing_if = "Option::is_none")]
    seen: Option<DecisionId>,
    /// A place in `takes`.
    #[serde(skip_serializing_if = "Option::is_none")]
    subject: Option<usize>,
    takes: Vec<TakeCard<'a>>,
}

/// The other rows that have this render.
#[derive(Serialize)]
struct Shares<'a> {
    count: usize,
    ids: Vec<&'a str>,
}

/// A local file that the item names by its hash.
#[derive(Serialize)]
struct Source<'a> {
    sha256: &'a str,
    name: Cow<'a, str>,
    #[serde(flatten)]
    media: Media,
}

#[derive(Serialize)]
struct TakeCard<'a> {
    id: TakeId,
    status: RowStatus,
    #[serde(skip_serializing_if = "Not::not")]
    is_of_other_item: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    verdict: Option<TakeVerdict>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    decided_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    decided_by: Option<&'a str>,
    /// The number of the picture that was picked.
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<u32>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    flags: Vec<Flag>,
    /// What was sent, where that is not the row's item of today.
    #[serde(skip_serializing_if = "Option::is_none")]
    item: Option<&'a RawValue>,
    /// The photos that it was made from, where the row has others today.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    earlier_photos: Vec<Media>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cost: Option<Usd>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Cow<'a, str>>,
    files: Vec<Media>,
}

#[derive(Serialize)]
struct Media {
    kind: Kind,
    href: Option<String>,
    #[serde(skip_serializing_if = "Not::not")]
    is_remote: bool,
    /// From 1, where it is one of several pictures of a take.
    #[serde(skip_serializing_if = "Option::is_none")]
    number: Option<usize>,
}

impl Media {
    fn local(kind: Kind, href: Option<String>) -> Self {
        Self {
            kind,
            href,
            is_remote: false,
            number: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Image,
    Poster,
    Video,
    Audio,
    File,
}

/// The page's way to a file on this disk.
pub(crate) type Link<'a> = &'a mut dyn FnMut(&Path) -> Option<String>;

/// What cards are made of.
pub(crate) struct Cards<'a> {
    pub results: &'a Results<'a>,
    pub index: &'a Index,
    pub(crate) titles: &'a [String],
    pub(crate) pricing: &'a Pricing,
    pub(crate) photos: &'a Photos,
    /// Files that stand in for URLs, in a page that must do without them.
    pub(crate) copies: &'a HashMap<String, PathBuf>,
}

/// What the stored bodies tell of some rows.
pub(crate) struct Changes {
    /// How the changed ones differ from their old renders' items.
    members: HashMap<String, Vec<ChangedMember>>,
    sent: Sent,
}

impl Cards<'_> {
    pub(crate) fn changes(&self, rows: &[RowIndex], ledger: &mut Ledger) -> Result<Changes> {
        let (target, standing) = (&self.results.campaign.target, self.results.standing);
        let changed = rows.iter().copied();
        let changed = changed.filter(|&row| standing.status(row) == RowStatus::Changed);
        let changed = changes::of_rows(target, standing, self.photos, ledger, changed)?.into_iter();
        Ok(Changes {
            members: changed.map(|it| (it.id, it.members)).collect(),
            sent: sent::read(standing, self.index, rows, ledger)?,
        })
    }

    pub(crate) fn of<'a>(&'a self, at: RowIndex, changes: &'a Changes, link: Link<'_>) -> Card<'a> {
        let standing = self.results.standing;
        let (row, entry) = (standing.row(at), self.index.of(at));
        let has_matrix = row.product() != row.id();
        let sharers = self.index.sharers(standing, at);
        let others = sharers.iter().filter(|&&other| other != at);
        let uploads = row.uploads().iter().map(|upload| {
            let kind = kind_by_words([upload.content_type.split('/').next()]);
            Source {
                sha256: &upload.sha256,
                name: upload
                    .path
                    .file_name()
                    .unwrap_or_default()
                    .to_string_lossy(),
                media: Media::local(
                    kind,
                    (kind != Kind::File).then(|| link(&upload.path)).flatten(),
                ),
            }
        });
        Card {
            uploads: uploads.collect(),
            copies: (self
                .photos
                .of_row(at.get())
                .take_while(|_| !self.copies.is_empty()))
            .filter_map(|(url, _)| Some((url, link(self.copies.get(url)?)?)))
            .collect(),
            row: at.0,
            id: row.id(),
            product: has_matrix.then(|| row.product()),
            combination: has_matrix.then(|| row.combination().index()),
            title: &self.titles[at.get()],
            status: entry.status,
            error: (self.results.error(at)).map(|text| shortened(text, ERROR_CHARS_MAX)),
            item: serde_json::from_str(row.item()).ok(),
            fingerprint: entry.takes.first().map(|_| short_fingerprint(row)),
            price: entry
                .subject
                .and_then(|_| self.pricing.micros(self.results.campaign, row)),
            shares: sharers.len().checked_sub(1).map(|count| Shares {
                count,
                ids: (others.take(SHARERS_NAMED_MAX))
                    .map(|&other| standing.row(other).id())
                    .collect(),
            }),
            changes: changes.members.get(row.id()).map(Vec::as_slice),
            has_new_take: entry.has_new_take,
            seen: entry.latest_decision(standing.history, row),
            subject: entry.takes.iter().position(|&it| Some(it) == entry.subject),
            takes: (entry.takes.iter())
                .map(|&take| self.take(at, take, &changes.sent, link))
                .collect(),
        }
    }

    fn take<'a>(
        &'a self,
        row: RowIndex,
        at: TakeIndex,
        sent: &'a Sent,
        link: Link<'_>,
    ) -> TakeCard<'a> {
        let made_from = self
            .photos
            .made_from(row.get(), self.results.standing.history.take(at));
        let earlier = made_from.into_iter().filter(|it| it.is_other_file);
        let earlier = earlier.filter_map(|it| link(&it.preview?));
        let earlier_photos = earlier
            .map(|href| Media::local(Kind::Image, Some(href)))
            .collect();
        let (results, history) = (self.results, self.results.standing.history);
        let (row, take) = (results.standing.row(row), history.take(at));
        let (decision, ending) = (history.decision(take), results.ending(at));
        let mut media = results.media(row.id(), at);
        // Files are named after the row that they were downloaded for, which may have had another id.
        if media.iter().any(|it| it.path.is_none()) && history.snapshot.row_id(take) != row.id() {
            let others = results.media(history.snapshot.row_id(take), at);
            for (own, other) in media.iter_mut().zip(others) {
                own.path = own.path.take().or(other.path);
            }
        }
        let pictures = || ending.into_iter().flat_map(Ending::pictures);
        let has_several = pictures().nth(1).is_some();
        let files = media.iter().enumerate().map(|(place, media)| {
            let path = media
                .path
                .as_ref()
                .map(|path| results.campaign.folder.join(path));
            // A link in the media folder may lead to any file of this machine.
            let path = path.filter(|path| !path.is_symlink());
            let local = path
                .as_ref()
                .or(self.copies.get(&media.file.url))
                .and_then(|path| link(path));
            Media {
                kind: kind(media, ending.map_or(&[], |it| &it.files)),
                is_remote: local.is_none(),
                number: pictures()
                    .position(|it| it.0 == place)
                    .filter(|_| has_several)
                    .map(|it| it + 1),
                href: local.or_else(|| web_link(&media.file.url).map(String::from)),
            }
        });
        let error = ending.and_then(|it| it.error.as_deref());
        TakeCard {
            id: history.take_id(take),
            status: history.status_of_take(take),
            is_of_other_item: !history.is_of(take, row.fingerprint()),
            verdict: decision.and_then(Decision::verdict),
            decided_by: decision.and_then(Decision::judge),
            reason: decision.and_then(|it| it.reason.as_deref()),
            decided_ms: decision.map(|it| it.at_ms),
            file: decision.and_then(|it| it.file),
            flags: history.flags(at),
            item: sent.get(&at).map(Box::as_ref),
            earlier_photos,
            cost: ending.and_then(Ending::final_cost),
            error: error.map(|text| shortened(text, ERROR_CHARS_MAX)),
            files: files.collect(),
        }
    }
}

fn kind(MediaFile { file, path }: &MediaFile<'_>, all: &[File]) -> Kind {
    if file.is_poster_among(all) {
        return Kind::Poster;
    }
    let major_type = (file.content_type.as_deref()).and_then(|name| name.split('/').next());
    let extension = path.as_deref().and_then(|file| file.extension()?.to_str());
    kind_by_words([major_type, extension, file.kind.as_deref()])
}

/// The first word that is known decides.
fn kind_by_words<'a>(words: impl IntoIterator<Item = Option<&'a str>>) -> Kind {
    let kind = words.into_iter().find_map(|word| match word? {
        "image" | "png" | "jpg" | "jpeg" | "webp" | "gif" | "avif" => Some(Kind::Image),
        "video" | "mp4" | "webm" | "mov" => Some(Kind::Video),
        "audio" | "mp3" | "m4a" | "wav" => Some(Kind::Audio),
        _ => None,
    });
    kind.unwrap_or(Kind::File)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_media_type_outranks_the_name_and_the_service_s_word() {
        for (mut file, name, wanted) in [
            (
                json!({"type": "video", "content_type": "image/png"}),
                "a.mp4",
                Kind::Image,
            ),
            (
                json!({"content_type": "application/octet-stream"}),
                "a.mp4",
                Kind::Video,
            ),
            (json!({"type": "audio"}), "a.bin", Kind::Audio),
            (
                json!({"type": "image", "stage": "poster"}),
                "a.jpg",
                Kind::Poster,
            ),
            (json!({"content_type": "text/html"}), "a.bin", Kind::File),
        ] {
            file["url"] = json!("https://media.example/a");
            let file = &serde_json::from_value(file).unwrap();
            let path = Some(name.into());
            assert_eq!(kind(&MediaFile { file, path }, &[]), wanted);
        }
    }
}
