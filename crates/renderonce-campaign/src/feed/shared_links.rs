//! Links that show a file in a web page, and the addresses of the files themselves.

use url::Url;

/// The address that gives the file, if `link` is known to give a page about it.
pub(super) fn file_address(link: &Url) -> Option<String> {
    let path: Vec<&str> = link.path_segments()?.collect();
    let fragment = url::form_urlencoded::parse(link.fragment().unwrap_or_default().as_bytes());
    let sheet = fragment
        .chain(link.query_pairs())
        .find(|(name, _)| name == "gid");
    let sheet = sheet.map_or(String::new(), |(_, gid)| format!("&gid={gid}"));
    let address = match (link.host_str()?.trim_start_matches("www."), &path[..]) {
        ("docs.google.com", ["spreadsheets", .., "d", "e", id, "pubhtml"]) => {
            format!("https://docs.google.com/spreadsheets/d/e/{id}/pub?output=csv{sheet}")
        }
        (
            "docs.google.com",
            [
                "spreadsheets",
                ..,
                "d",
                id,
                "edit" | "view" | "preview" | "htmlview" | "",
            ]
            | ["spreadsheets", .., "d", id],
        ) => {
            format!("https://docs.google.com/spreadsheets/d/{id}/export?format=csv{sheet}")
        }
        ("drive.google.com", ["file", "d", id, ..]) => {
            format!("https://drive.google.com/uc?export=download&id={id}")
        }
        ("github.com", [owner, repository, "blob", rest @ ..]) => {
            format!(
                "https://raw.githubusercontent.com/{owner}/{repository}/{}",
                rest.join("/")
            )
        }
        ("dropbox.com", ["s" | "scl", ..]) => {
            let mut address = link.clone();
            let kept = link.query_pairs().filter(|(name, _)| name != "dl");
            address
                .query_pairs_mut()
                .clear()
                .extend_pairs(kept)
                .append_pair("dl", "1");
            address.into()
        }
        _ => return None,
    };
    (address != link.as_str()).then_some(address)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_link_to_a_page_leads_to_its_file() {
        let sheets = "https://docs.google.com/spreadsheets";
        let dropbox = "https://www.dropbox.com/scl/fi/k/feed.csv";
        for (link, expected) in [
            (
                format!("{sheets}/d/K/edit?usp=sharing#gid=7"),
                Some(format!("{sheets}/d/K/export?format=csv&gid=7")),
            ),
            (
                format!("{sheets}/u/0/d/K"),
                Some(format!("{sheets}/d/K/export?format=csv")),
            ),
            (
                format!("{sheets}/d/e/K/pubhtml"),
                Some(format!("{sheets}/d/e/K/pub?output=csv")),
            ),
            (format!("{sheets}/d/K/export?format=xlsx"), None),
            (
                format!("{dropbox}?rlkey=R&dl=0"),
                Some(format!("{dropbox}?rlkey=R&dl=1")),
            ),
            (format!("{dropbox}?rlkey=R&dl=1"), None),
            (
                "https://drive.google.com/file/d/K/view".into(),
                Some("https://drive.google.com/uc?export=download&id=K".into()),
            ),
            ("https://shop.test/spreadsheets/d/K/edit".into(), None),
        ] {
            assert_eq!(
                super::file_address(&link.parse().unwrap()),
                expected,
                "{link}"
            );
        }
    }
}
