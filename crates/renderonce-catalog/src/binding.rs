//! Which columns of this file the campaign's names stand for.

use std::collections::HashMap;

use crate::header::{Header, Name};
use crate::upload::Uploader;
use crate::uses::{Reach, Uses};
use crate::{Error, Source};

/// Everything that the rows of one reading share. Only the columns that have a slot are kept.
pub(crate) struct Binding {
    pub(crate) header: Header,
    /// The column of each slot.
    pub(crate) columns: Vec<usize>,
    pub(crate) id: Vec<usize>,
    /// The slot that makes families, if a template looks at them.
    pub(crate) family: Option<usize>,
    /// Columns, not slots: they are filled whether or not they are used.
    pub(crate) fill_down: Vec<usize>,
    /// For each of the templates' references, its name's reach and its slots.
    pub(crate) references: Vec<(Reach, Vec<usize>)>,
    /// The slots of names that are only asked for while a template runs, as in `child.title`.
    mentioned: HashMap<String, usize>,
    pub(crate) uploader: Uploader,
}

impl Binding {
    pub(crate) fn new(
        header: &Header,
        source: &Source,
        uses: &Uses,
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
        let fill_down = source
            .fill_down
            .iter()
            .map(|name| named(name, "catalog.fill_down"))
            .collect::<Result<_, _>>()?;

        let mut references = Vec::with_capacity(uses.references.len());
        for reference in &uses.references {
            let found = match reference.reach {
                Reach::Own | Reach::Parent => {
                    header.one(&reference.name).map(|column| vec![column])
                }
                Reach::Namesakes => header.all(&reference.name),
            };
            let found = found.map_err(|error| error.with_setting(&reference.setting))?;
            references.push((reference.reach, found.into_iter().map(&mut slot).collect()));
        }

        let mut mentioned = HashMap::new();
        for name in uses.mentions.iter().filter(|_| uses.looks_up_names) {
            if let [column] = Name::new(name).among(&header.names)[..] {
                mentioned.insert(name.clone(), slot(column));
            }
        }
        if uses.looks_up_names && uses.computes_names {
            (0..header.names.len()).for_each(|column| _ = slot(column));
        }
        Ok(Self {
            header: header.clone(),
            columns,
            id,
            family,
            fill_down,
            references,
            mentioned,
            uploader,
        })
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
        crate::error::quoted(self.header.names[self.columns[slot]].written.trim())
    }
}
