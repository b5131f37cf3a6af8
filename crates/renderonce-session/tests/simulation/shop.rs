//! The user's folder: a campaign, a catalog and some photos.

use std::cell::RefCell;
use std::fs;
use std::rc::Rc;

use fastrand::Rng;
use renderonce_campaign::Campaign;
use renderonce_catalog::Catalog;
use renderonce_photos::Photos;
use renderonce_run::items::Items;
use renderonce_sume::Usd;
use serde_json::Value;
use tempfile::TempDir;

use super::weather::{one_in, one_of};

pub(super) const BIG_PHOTO_BYTES: usize = 100;

type Opened = (Rc<Campaign>, Rc<Catalog>);

pub(super) struct Shop {
    folder: TempDir,
    pub(super) is_model: bool,
    pub(super) on_edit: &'static str,
    pub(super) concurrency: u32,
    pub(super) budget: Option<Usd>,
    pub(super) downloads: bool,
    /// Ids and titles. All else in an item follows from its title.
    pub(super) rows: Vec<(String, String)>,
    cut: &'static str,
    pub(super) has_photos: bool,
    /// Each quality is a set of settings with a price of its own.
    qualities: usize,
    /// What was read last, after its text. Most steps of a seed change neither file.
    opened: RefCell<Option<(String, Opened)>>,
}

impl Shop {
    /// The seeds take turns at the kinds of target.
    pub(super) fn new(seed: u64, random: &mut Rng) -> Self {
        let on_edit = ["render-row", "render-row", "render-chunk", "conflict"][seed as usize % 4];
        let rows = (0..random.usize(1..12)).map(|n| (format!("S{n}"), format!("Item {n}")));
        let mut shop = Self {
            folder: TempDir::new().unwrap(),
            is_model: seed.is_multiple_of(4),
            on_edit,
            concurrency: 2,
            budget: None,
            downloads: random.bool(),
            rows: rows.collect(),
            cut: one_of(random, &["fixed", "stable"]),
            has_photos: one_in(random, 3),
            qualities: one_of(random, &[1, 3]),
            opened: RefCell::default(),
        };
        shop.budget = one_in(random, 4).then(|| shop.some_amount(random));
        for (photo, bytes) in [20, 30, 40, BIG_PHOTO_BYTES].into_iter().enumerate() {
            let mut content = b"\x89PNG\r\n\x1a\n".to_vec();
            content.resize(bytes, 0);
            fs::write(shop.folder.path().join(format!("{photo}.png")), content).unwrap();
        }
        shop
    }

    /// An amount that is often too little for the catalog, and often enough.
    pub(super) fn some_amount(&self, random: &mut Rng) -> Usd {
        let render = if self.is_model { 100_000 } else { 400_000 };
        Usd::from_micros(random.u64(..3 * render * self.rows.len() as u64))
    }

    pub(super) fn open(&self) -> Opened {
        let Self {
            on_edit,
            cut,
            concurrency,
            downloads,
            ..
        } = self;
        let mut text = format!(
            "name = 'sim'\n[catalog]\npath = 'c.csv'\nid = 'sku'\n\
             [results]\ndownload = {downloads}\nreceipts = 'sim.receipts.jsonl'\n"
        );
        text.extend(self.budget.map(|usd| format!("[budget]\nusd = '{usd}'\n")));
        text += &match self.is_model {
            true => "[target]\nmodel = 'gpt-image-2'\nrouter = 'image'\n\
                     [item]\nprompt = '{{ title }}'\nquality = '{{ quality }}'\n"
                .to_owned(),
            false => format!(
                "[chunks]\nsize = 3\ncut = '{cut}'\non_edit = '{on_edit}'\n\
                 [target]\nformat = 'acme/promo'\nconcurrency = {concurrency}\nprice_usd = '0.40'\n\
                 [item]\ninput.title = '{{{{ title }}}}'\n"
            ),
        };
        if self.has_photos {
            text += if self.is_model {
                "image_urls"
            } else {
                "input.photos"
            };
            text += " = ['{{ photo | upload }}']\n";
        }
        let mut lines = "sku,title,quality,photo\n".to_owned();
        for (id, title) in &self.rows {
            let number = title.bytes().map(usize::from).sum::<usize>();
            let quality = ["medium", "low", "high"][number % self.qualities];
            lines += &format!("{id},{title},{quality},{}.png\n", number % 4);
        }
        let (both, mut last) = (format!("{text}{lines}"), self.opened.borrow_mut());
        last.take_if(|(read, _)| *read != both);
        let (_, opened) = last.get_or_insert_with(|| {
            let path = self.folder.path().join("renderonce.toml");
            let campaign = Campaign::parse(&text, &path).unwrap();
            let catalog = campaign.reader.read_bytes(lines.as_bytes()).unwrap();
            (both, (campaign.into(), catalog.into()))
        });
        opened.clone()
    }
}

/// What tells an item from the others, whatever the URL of its photo.
pub(super) fn title_of(item: &str) -> String {
    let item: Value = serde_json::from_str(item).unwrap();
    let title = item["prompt"].as_str().or(item["input"]["title"].as_str());
    title.expect("an item has a title").to_owned()
}

/// The titles of the items in a submission's body.
pub(super) fn titles_in(body: &str) -> Vec<String> {
    match serde_json::from_str::<Value>(body).unwrap()["items"].as_array() {
        Some(items) => items.iter().map(|it| title_of(&it.to_string())).collect(),
        None => vec![title_of(body)],
    }
}

/// What decides an item's price.
pub(super) fn quality_of(item: &str) -> String {
    serde_json::from_str::<Value>(item).unwrap()["quality"].to_string()
}

/// No row of a simulation has a photo that can be read.
pub(super) fn items(campaign: &Campaign, catalog: &Catalog) -> Items {
    Items::new(&campaign.reader, catalog.clone(), Photos::default())
}
