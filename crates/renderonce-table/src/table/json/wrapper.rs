//! Finding the rows in a file that is one object around them, as a shop's API gives.

use super::cursor::Cursor;
use crate::header::{Header, Name};
use crate::table::Wanted;
use crate::{Error, limits};

/// `data.shop.products.edges` is as deep as they go.
const DEEPEST: usize = 6;
const MOST_LISTS: usize = 100;

#[derive(Default)]
struct Survey {
    /// The outer object's own members.
    header: Header,
    /// The path and the size of each list of objects.
    lists: Vec<(String, u64)>,
}

/// The paths of the lists that could be the rows, the largest first. There are none unless the file
/// is one object, and that object is not itself the product that is wanted.
pub(super) fn lists(mut cursor: Cursor<'_>, wanted: &Wanted) -> Vec<String> {
    let mut survey = Survey::default();
    // A fault is left for the reading of the rows to report.
    let is_lone = matches!(cursor.peek(), Ok(Some(b'{')))
        && survey.object(&mut cursor, "", 0).is_ok()
        && matches!(cursor.peek(), Ok(None));
    if !is_lone || wanted.is_met_by(&survey.header) {
        return Vec::new();
    }
    survey
        .lists
        .sort_by_key(|(_, size_bytes)| std::cmp::Reverse(*size_bytes));
    survey.lists.into_iter().map(|(path, _)| path).collect()
}

impl Survey {
    fn object(&mut self, cursor: &mut Cursor<'_>, path: &str, depth: usize) -> Result<(), Error> {
        cursor.advance(1);
        while cursor.has_more(b'}')? {
            let name = cursor.name()?;
            if depth == 0 && self.header.names.len() < limits::COLUMNS {
                self.header.names.push(Name::new(&name));
            }
            match cursor.peek()? {
                Some(b'{') if depth < DEEPEST => {
                    self.object(cursor, &format!("{path}{name}."), depth + 1)?
                }
                Some(b'[') => {
                    let start = cursor.passed_bytes;
                    cursor.advance(1);
                    let has_objects = cursor.peek()? == Some(b'{');
                    cursor.skip(1)?;
                    if has_objects && self.lists.len() < MOST_LISTS {
                        // GraphQL wraps each row once more.
                        let node = if name == "edges" { ".node" } else { "" };
                        self.lists
                            .push((format!("{path}{name}{node}"), cursor.passed_bytes - start));
                    }
                }
                _ => cursor.skip(0)?,
            }
        }
        Ok(())
    }
}
