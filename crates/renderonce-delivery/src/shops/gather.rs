//! From the catalog's rows to a shop's products, each with what is published for it.

use hashbrown::HashMap;
use renderonce_base::Result;
use renderonce_campaign::plain_name;
use renderonce_ledger::model::{RowIndex, TakeIndex, TakeVerdict};
use renderonce_run::results::Results;

use super::layout::{self, Layout};
use super::ours::{OwnFile, stem, words};
use super::table::{Addition, Product, Table};
use super::{merchant, refusal};
use crate::choice::{self, Choice};
use crate::publish::names::suffixes;
use crate::register::{Note, Records};
use crate::report::Shop;

/// What all three shops take as a picture.
const PICTURES: [&str; 4] = ["png", "jpg", "gif", "webp"];
/// Google takes no WebM, and the other two no video at all.
const VIDEOS: [&str; 2] = ["mp4", "mov"];

struct Gatherer<'a> {
    results: &'a Results<'a>,
    records: &'a Records<'a>,
    shop: Shop,
    choices: Vec<Choice>,
    alts: HashMap<RowIndex, Result<String, String>>,
}

/// The products that have something to gain or to lose, in the catalog's order, each with all of
/// its lines, whether or not `where` keeps them.
pub(super) fn products(
    results: &Results<'_>,
    records: &Records<'_>,
    shop: Shop,
    layout: &Layout,
    table: &mut Table,
) -> Result<Vec<Product>> {
    let (campaign, standing) = (results.campaign, results.standing);
    let (choices, mut alts) = (choice::choose(results, records.channel)?, HashMap::new());
    if let Some(alt) = campaign
        .alt_template(records.channel)?
        .filter(|_| shop == Shop::Shopify)
    {
        choice::texts(results, &choices, &alt, |row, text| {
            _ = alts.insert(row, text)
        })?;
    }
    let gatherer = Gatherer {
        results,
        records,
        shop,
        choices,
        alts,
    };
    let takes = standing.takes_of(standing.indexes());

    // Each product, with how many lines it has had so far and whether the channel has any of its rows.
    let (mut all, mut places) = (Vec::<(Product, usize, bool)>::new(), HashMap::new());
    layout::read(results, |record| {
        let rows = record.rows.clone().map(RowIndex::new);
        let is_wanted = |row: &RowIndex| !matches!(gatherer.choices[row.get()], Choice::Unwanted);
        let Some(key) = layout.key(&record) else {
            let reason = "the catalog lacks what the shop knows the product by";
            return rows
                .filter(is_wanted)
                .for_each(|it| table.leave_out(standing.row(it).id(), reason));
        };
        let at = *places.entry(key).or_insert_with_key(|key| {
            all.push((Product::new(&key.1), 0, false));
            all.len() - 1
        });
        let (product, lines, has_wanted) = &mut all[at];
        for row in rows {
            gatherer.add_row(product, (row, *lines), &takes[row.get()], table);
            *has_wanted |= is_wanted(&row);
        }
        *lines += 1;
    })?;
    let is_due = |(product, _, has_wanted): &(Product, usize, bool)| {
        *has_wanted && (product.has_additions() || product.ours.has_withdrawn())
    };
    places.retain(|_, at| is_due(&all[*at]));

    let (used, mut first_fault) = (layout.columns.concat(), None);
    layout::read(results, |record| {
        let fault = match layout.key(&record) {
            Some(key) => places.get(&key).and_then(|&at| {
                all[at].0.lines.push(layout.cells(&record));
                record.fault(&used)
            }),
            None => Some("the row has no handle: fill it in").filter(|_| layout.has_continuations),
        };
        first_fault = first_fault.or(fault.map(|fault| (record.line, fault)));
    })?;
    match first_fault {
        Some((line, fault)) => {
            let message = format!("{}, line {line}: {fault}", campaign.catalog_path.display());
            Err(refusal("invalid_catalog", message)
                .with_hint("as it is, the import could drop a variant or a picture"))
        }
        None => Ok(all.into_iter().filter(is_due).map(|it| it.0).collect()),
    }
}

impl Gatherer<'_> {
    /// `line` is the index of the row's among the product's lines, and `takes` are all that it has had.
    fn add_row(
        &self,
        product: &mut Product,
        (row, line): (RowIndex, usize),
        takes: &[TakeIndex],
        table: &mut Table,
    ) {
        let (standing, history) = (self.results.standing, self.results.standing.history);
        let id = standing.row(row).id();
        // Whether it has a new picture and a new video, and the files that break a rule of the shop.
        let (mut has_new, mut unfit) = ([false; 2], Vec::new());
        let choice = &self.choices[row.get()];
        if let Choice::LeftOut(reason) = choice {
            table.leave_out(id, reason);
        }
        let chosen = choice
            .take()
            .map(|take| (take, choice::files(self.results, take)));
        if let Some((take, files)) = &chosen {
            let all = self.results.ending(*take).map_or(&[][..], |it| &it.files);
            // A poster is a still of a video, and nobody asked for it as a picture of the product.
            for &(file, _) in files.iter().filter(|it| !it.1.is_poster_among(all)) {
                let Some((record, note)) = self.records.find(history, id, *take, file) else {
                    table.leave_out(id, "the render is ready, but not published yet");
                    continue;
                };
                let extension = record.name.rsplit('.').next().unwrap_or_default();
                let is_video = VIDEOS.contains(&extension);
                if let Some(reason) = self.objection(extension, note.as_ref()) {
                    table.leave_out(id, &reason);
                    unfit.push(file);
                    continue;
                }
                let doubt = note.as_ref().filter(|_| is_video).and_then(merchant::doubt);
                doubt.inspect(|doubt| table.remark(id, doubt));
                has_new[usize::from(is_video)] = true;
                let alt = self.alts.get(&row).cloned().transpose();
                let alt =
                    alt.inspect_err(|cause| table.remark(id, &format!("no alt text: {cause}")));
                let addition = Addition {
                    url: self.records.url(&record.name),
                    file: (history.take_id(history.take(*take)), file),
                    alt: alt.ok().flatten(),
                    // A row that has the product's own id stands for all of it.
                    variants: Vec::from_iter(
                        (standing.row(row).product() != product.key).then_some(line),
                    ),
                };
                product.add(addition, is_video);
            }
        }
        for (take, mut own) in self.own_files(id, takes) {
            let (file, all) = (
                own.id.1,
                self.results.ending(take).map_or(&[][..], |it| &it.files),
            );
            let is_replaced = has_new[usize::from(all[file].is("video"))];
            own.is_withdrawn = match chosen.as_ref().filter(|it| it.0 == take) {
                Some((_, files)) if files.iter().any(|it| it.0 == file) => {
                    self.shop == Shop::Merchant && unfit.contains(&file)
                }
                _ => is_replaced || history.verdict(take) == Some(TakeVerdict::Rejected),
            };
            product.ours.add(own);
        }
    }

    /// Why the shop must not be given a published file.
    fn objection(&self, extension: &str, note: Option<&Note>) -> Option<String> {
        let is_video = VIDEOS.contains(&extension);
        match self.shop {
            _ if !is_video && !PICTURES.contains(&extension) => {
                Some(format!("shops import no .{extension} file"))
            }
            Shop::Merchant => merchant::objection(is_video, note),
            _ => is_video.then(|| "this shop imports no video from a file".to_owned()),
        }
    }

    /// Every file of these takes of the row with this id. None is marked as withdrawn yet.
    fn own_files(&self, id: &str, takes: &[TakeIndex]) -> Vec<(TakeIndex, OwnFile)> {
        let history = self.results.standing.history;
        // What comes before and after the take's id in the row's names. The ledger may know the
        // name of one take and not that of another.
        let mut patterns = vec![(format!("{}-", plain_name(id)), String::new())];
        let mut files = Vec::new();
        for (take, ending) in takes
            .iter()
            .filter_map(|&it| Some((it, self.results.ending(it)?)))
        {
            let take_id = history.take_id(history.take(take));
            for (file, suffix) in suffixes(&ending.files, |_| true).into_iter().enumerate() {
                let name = self
                    .records
                    .find(history, id, take, file)
                    .map(|it| &it.0.name);
                let own = name.and_then(|it| stem(it).strip_suffix(&suffix));
                let parts = own.and_then(|it| it.split_once(&take_id.to_string()));
                patterns.extend(parts.map(|(start, end)| (start.to_owned(), end.to_owned())));
                files.push((take, (take_id, file), suffix, name));
            }
        }
        patterns.dedup();
        let own_file =
            |(take, id @ (take_id, _), suffix, name): (_, _, String, Option<&String>)| {
                let patterns = patterns.iter();
                let names =
                    patterns.map(|(start, end)| words(&format!("{start}{take_id}{end}{suffix}")));
                let own = OwnFile {
                    id,
                    urls: Vec::from_iter(name.map(|it| self.records.url(it))),
                    names: names
                        .chain(name.map(|it| words(stem(it))))
                        .filter(|it| !it.is_empty())
                        .collect(),
                    is_withdrawn: false,
                };
                (take, own)
            };
        files.into_iter().map(own_file).collect()
    }
}
