//! Finding the rows in a file that is one object around them, as a shop's API gives.

use std::collections::HashSet;

use super::cursor::Cursor;
use super::{EACH_MEMBER, KEY_COLUMNS};
use crate::header::{Header, Name};
use crate::table::Wanted;
use crate::{Error, limits};

/// `data.shop.products.edges` is as deep as they go.
const DEEPEST: usize = 6;
const MOST_PLACES: usize = 100;
/// Enough of an object's names to tell what it is.
const MOST_NAMES: usize = 1000;

/// The paths at which the rows could be, the largest first. There are none unless the file is one
/// object, and that object is not itself the product that is wanted.
pub(super) fn places(mut cursor: Cursor<'_>, wanted: &Wanted) -> Vec<String> {
    let mut survey = Survey {
        wanted,
        places: Vec::new(),
    };
    // A fault is left for the reading of the rows to report.
    let names = match cursor.peek() {
        Ok(Some(b'{')) => survey.object(&mut cursor, "", 0).ok(),
        _ => None,
    };
    let is_lone = matches!(cursor.peek(), Ok(None));
    if !is_lone || names.is_none_or(|names| survey.is_wanted(names.iter().map(String::as_str))) {
        return Vec::new();
    }
    let mut places = survey.places;
    // Objects of objects are common beside the rows, as `"links": {"self": {…}, "next": {…}}` is.
    let best = places.iter().map(|place| place.form).max();
    let is_guessing = !wanted.roles.is_empty();
    places.retain(|place| Some(place.form) == best || (is_guessing && place.form != Form::Alike));
    places.sort_by_key(|place| std::cmp::Reverse(place.size_bytes));
    places.into_iter().map(|place| place.path).collect()
}

struct Survey<'a> {
    wanted: &'a Wanted,
    places: Vec<Place>,
}

struct Place {
    path: String,
    size_bytes: u64,
    form: Form,
}

/// From the least to the most likely to hold the rows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Form {
    /// An object whose members are objects, each of which has a name that the first has.
    Alike,
    /// The same, with the columns that are wanted.
    Products,
    List,
}

impl Survey<'_> {
    fn is_wanted<'n>(&self, names: impl Iterator<Item = &'n str>) -> bool {
        self.wanted.is_met_by(&Header {
            names: names.map(Name::new).collect(),
            ..Header::default()
        })
    }

    fn add(&mut self, path: String, size_bytes: u64, form: Form) {
        if self.places.len() < MOST_PLACES {
            self.places.push(Place {
                path,
                size_bytes,
                form,
            });
        }
    }

    /// Passes the object that starts here, and gives the names of its members.
    fn object(
        &mut self,
        cursor: &mut Cursor<'_>,
        path: &str,
        depth: usize,
    ) -> Result<Vec<String>, Error> {
        let (start, outer_places) = (cursor.passed_bytes, self.places.len());
        let most_names = if depth == 0 {
            limits::COLUMNS
        } else {
            MOST_NAMES
        };
        let (mut names, mut columns, mut are_alike) = (Vec::new(), HashSet::new(), true);
        cursor.advance(1);
        while cursor.has_more(b'}')? {
            let name = cursor.name()?;
            let mut inner = Vec::new();
            match cursor.peek()? {
                Some(b'{') if depth < DEEPEST => {
                    inner = self.object(cursor, &format!("{path}{name}."), depth + 1)?
                }
                Some(b'[') => self.list(cursor, path, &name)?,
                _ => cursor.skip(0)?,
            }
            are_alike &= (inner.iter()).any(|it| names.is_empty() || columns.contains(it));
            if are_alike && columns.len() < MOST_NAMES {
                columns.extend(inner);
            }
            if names.len() < most_names {
                names.push(name);
            }
        }
        if !are_alike || names.is_empty() {
            return Ok(names);
        }
        let columns = columns.iter().map(String::as_str).chain(KEY_COLUMNS);
        let form = match self.is_wanted(columns) {
            true => Form::Products,
            false => Form::Alike,
        };
        // What is inside a product is no row. But one member alone may be a wrapper, as `data` is.
        let inner = self.places[outer_places..].iter().map(|place| place.form);
        let is_better = inner.max().is_none_or(|inner| {
            names.len() > 1 && (form == Form::Products || inner == Form::Alike)
        });
        if is_better {
            self.places.truncate(outer_places);
            let size_bytes = cursor.passed_bytes - start;
            self.add(format!("{path}{EACH_MEMBER}"), size_bytes, form);
        }
        Ok(names)
    }

    fn list(&mut self, cursor: &mut Cursor<'_>, path: &str, name: &str) -> Result<(), Error> {
        let start = cursor.passed_bytes;
        cursor.advance(1);
        let has_objects = cursor.peek()? == Some(b'{');
        cursor.skip(1)?;
        if has_objects {
            // GraphQL wraps each row once more.
            let node = if name == "edges" { ".node" } else { "" };
            let size_bytes = cursor.passed_bytes - start;
            self.add(format!("{path}{name}{node}"), size_bytes, Form::List);
        }
        Ok(())
    }
}
