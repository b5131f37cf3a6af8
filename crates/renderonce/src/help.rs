//! The first page of `--help`, which groups the commands by what the user is doing.

use std::fmt::Write;

use clap::builder::StyledStr;
use clap::{Command, CommandFactory};

use crate::commands::Cli;

/// Each heading, after the command that opens its group. The order is that of `commands::Command`.
const HEADINGS: [(&str, &str); 6] = [
    ("init", "From a catalog to the shop"),
    ("status", "See where things stand"),
    ("approve", "Decide on renders"),
    ("doctor", "When something goes wrong"),
    ("key", "For your own scripts and tests"),
    ("completions", "For your shell and editor"),
];

/// The heading that stands above a command, if that opens a group.
pub(crate) fn heading_above(command: &Command) -> Option<&'static str> {
    let mut headings = HEADINGS.into_iter();
    headings.find_map(|(first, heading)| (first == command.get_name()).then_some(heading))
}

/// The parser of the command line. clap itself would list all commands under one heading.
pub(crate) fn parser() -> Command {
    let root = Cli::command();
    let (header, literal) = (
        *root.get_styles().get_header(),
        *root.get_styles().get_literal(),
    );
    let mut page = StyledStr::from("{about-with-newline}\n{usage-heading} {usage}\n");
    for command in root.get_subcommands() {
        if let Some(heading) = heading_above(command) {
            _ = write!(page, "\n{header}{heading}:{header:#}\n");
        }
        let (name, about) = (command.get_name(), command.get_about().unwrap_or_default());
        _ = writeln!(page, "  {literal}{name:11}{literal:#}  {about}");
    }
    _ = write!(
        page,
        "\n{header}Options:{header:#}\n{{options}}{{after-help}}"
    );
    root.help_template(page)
}

#[cfg(test)]
mod tests {
    use super::{HEADINGS, parser};

    #[test]
    fn the_first_page_has_every_group_and_fits_80_columns() {
        let page = parser().term_width(80).render_help().to_string();
        let places = HEADINGS.map(|(first, heading)| page.find(&format!("{heading}:\n  {first} ")));
        assert!(places[0].is_some() && places.is_sorted(), "{page}");
        for command in parser().get_subcommands() {
            let line = format!(
                "\n  {:11}  {}\n",
                command.get_name(),
                command.get_about().unwrap()
            );
            assert!(page.contains(&line) && line.len() <= 82, "{line}");
        }
    }
}
