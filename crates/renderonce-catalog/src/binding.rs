//! Which columns of this file the campaign's names stand for.

use std::collections::HashMap;
use std::sync::Arc;

use crate::header::{Header, Name};
use crate::kinship::Kinship;
use crate::suspects::FirstNote;
use crate::template::family::FamilyValues;
use crate::upload::Uploader;
use crate::uses::{Reach, Reference, Uses};
use crate::{Error, Matrix, Source};

/// A [`Reference`] with its columns found.
pub(crate) enum Bound {
    Own(usize),
    Parent(usize),
    Namesakes(Vec<usize>),
    /// For each combination a slot, or the name that fits no one column.
    Chosen(Vec<Result<usize, Name>>, Reach),
    Matrix(usize),
    Render(usize),
    Reasons,
    Item(String),
}

/// Everything that the rows of one reading share. Only the columns that have a slot are kept.
pub(crate) struct Binding {
    pub(crate) header: Header,
    /// The column of each slot.
    pub(crate) columns: Vec<usize>,
    pub(crate) id: Vec<usize>,
    /// The slot that makes families, if a template looks at them.
    pub(crate) family: Option<usize>,
    pub(crate) kinship: Kinship,
    /// Columns, not slots: they are filled whether or not they are used.
    pub(crate) fill_down: Vec<usize>,
    /// How many slots, from the first, are named somewhere. The rest are there for a computed name.
    pub(crate) named_slots: usize,
    pub(crate) references: Vec<Bound>,
    pub(crate) matrix: Arc<Matrix>,
    /// The slots of names that are only asked for while a template runs, as in `child.title`.
    mentioned: HashMap<String, usize>,
    pub(crate) family_values: FamilyValues,
    pub(crate) uploader: Uploader,
    /// Of a shop's escapes that were not undone.
    pub(crate) escapes: FirstNote,
}

impl Binding {
    pub(crate) fn new(
        header: &Header,
        source: &Source,
        uses: &Uses,
        matrix: &Arc<Matrix>,
        uploader: Uploader,
    ) -> Result<Self, Error> {
        let mut columns = Vec::new();
        let mut slots = vec![None; header.names.len()];
        let mut slot = |column: usize| {
            *slots[column].get_or_insert_with(|| {
                columns.push(column);
                columns.len() - 1
            })
        };
        let named = |name: &String, setting: &str| {
            header
                .one(&Name::new(name))
                .map_err(|error| error.with_setting(setting))
        };

        let id = source
            .id
            .iter()
            .map(|name| named(name, "catalog.id").map(&mut slot))
            .collect::<Result<_, _>>()?;
        let parent = source
            .parent
            .as_ref()
            .map(|name| named(name, "catalog.parent"))
            .transpose()?;
        let family = parent.filter(|_| uses.families).map(&mut slot);
        let keys = source
            .parent_key
            .iter()
            .map(|name| named(name, "catalog.parent_key"));
        let keys = keys.collect::<Result<Vec<_>, _>>()?;
        let kinship = match (parent, &source.parent_when, keys.is_empty()) {
            (_, None, true) => Kinship::SameValue,
            (Some(_), Some(mark), true) => Kinship::Below(mark.trim().to_owned()),
            (Some(_), None, false) => Kinship::Names(
                keys.into_iter()
                    .filter(|_| uses.families)
                    .map(&mut slot)
                    .collect(),
            ),
            _ => {
                return Err(Error::new(
                    "`parent_when` and `parent_key` each say how `parent` is read",
                )
                .with_hint("set `parent`, and at most one of the two")
                .with_setting("catalog.parent"));
            }
        };
        let fill_down = source
            .fill_down
            .iter()
            .map(|name| named(name, "catalog.fill_down"))
            .collect::<Result<_, _>>()?;

        let mut references = Vec::with_capacity(uses.references.len());
        for (reference, setting) in &uses.references {
            let mut bind = || {
                Ok::<_, Error>(match reference {
                    Reference::Column(name, Reach::Own) => Bound::Own(slot(header.one(name)?)),
                    Reference::Column(name, Reach::Parent) => {
                        Bound::Parent(slot(header.one(name)?))
                    }
                    Reference::Column(name, Reach::Namesakes) => {
                        Bound::Namesakes(header.all(name)?.into_iter().map(&mut slot).collect())
                    }
                    Reference::Chosen(names, reach) => {
                        let slots = names
                            .iter()
                            .map(|name| match name.among(&header.names)[..] {
                                [column] => Ok(slot(column)),
                                _ => Err(name.clone()),
                            });
                        Bound::Chosen(slots.collect(), *reach)
                    }
                    Reference::Matrix(number) => Bound::Matrix(*number),
                    Reference::Render(number) => Bound::Render(*number),
                    Reference::Reasons => Bound::Reasons,
                    Reference::Item(name) => Bound::Item(name.clone()),
                })
            };
            references.push(bind().map_err(|error| error.with_setting(setting))?);
        }

        let mut mentioned = HashMap::new();
        for name in uses.mentions.iter().filter(|_| uses.looks_up_names) {
            if let [column] = Name::new(name).among(&header.names)[..] {
                mentioned.insert(name.clone(), slot(column));
            }
        }
        let named_slots = columns.len();
        if uses.looks_up_names && uses.computes_names {
            columns.extend((0..slots.len()).filter(|&column| slots[column].is_none()));
        }
        Ok(Self {
            header: header.clone(),
            columns,
            id,
            family,
            kinship,
            fill_down,
            named_slots,
            references,
            matrix: Arc::clone(matrix),
            mentioned,
            family_values: FamilyValues::default(),
            uploader,
            escapes: FirstNote::default(),
        })
    }

    /// The columns on which the rows' items depend. Of those that an export added, only the ones
    /// that are named count, since the others differ from one export to the next.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = usize> {
        let slots = self.columns.iter().copied().enumerate();
        slots
            .filter(|&(slot, column)| {
                slot < self.named_slots || !self.header.names[column].is_added()
            })
            .map(|(_, column)| column)
    }

    /// The slot of a name that a running template asks for.
    pub(crate) fn look_up(&self, name: &str) -> Result<usize, Error> {
        if let Some(&slot) = self.mentioned.get(name) {
            return Ok(slot);
        }
        let column = self.header.one(&Name::new(name))?;
        let slot = self.columns.iter().position(|&kept| kept == column);
        slot.ok_or_else(|| {
            Error::new("a column's name is computed").with_hint("write it as `row[name]`")
        })
    }

    pub(crate) fn name(&self, slot: usize) -> String {
        crate::error::quoted(&self.header.name(self.columns[slot]))
    }
}
