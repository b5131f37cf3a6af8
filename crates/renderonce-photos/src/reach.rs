//! Which addresses may be read. A feed is someone else's text, and must not make this machine
//! call a service that only this machine can reach.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::LazyLock;

use ipnet::IpNet;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

/// The ranges of IANA's special-purpose registries that are not on the public internet, and those
/// of IPv6 that carry an IPv4 address.
static NOT_PUBLIC: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 \
     192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 \
     224.0.0.0/3 ::/3 2001::/23 2001:db8::/32 2002::/16 3fff::/20 4000::/2 8000::/1"
        .split_whitespace()
        .map(|range| range.parse().expect("a fixed range"))
        .collect()
});

/// The addresses that photos are read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Public ones, by https: where Sume could fetch a photo too.
    Public,
    /// Only this machine, for a service that is on it. No name is looked up.
    Loopback,
}

impl Reach {
    /// Why `url` is not read, as far as that shows before its host's name is looked up.
    pub(crate) fn check(self, url: &Url) -> Result<(), &'static str> {
        let is_allowed = match url.host() {
            Some(Host::Domain(name)) if self == Self::Loopback => name == "localhost",
            Some(Host::Domain(name)) => !is_reserved(name),
            Some(Host::Ipv4(address)) => self.allows(address.into()),
            Some(Host::Ipv6(address)) => self.allows(address.into()),
            None => false,
        };
        match (self, url.scheme()) {
            (_, "https") | (Self::Loopback, "http") if is_allowed => Ok(()),
            _ => Err(self.rule()),
        }
    }

    /// A quick look at a URL's text, which spares a trial from parsing a million URLs of a shop.
    pub(crate) fn may_include(self, url: &str) -> bool {
        let host = crate::link::after_scheme(url);
        let mut starts = ["127.", "localhost", "[::1]"].into_iter();
        self == Self::Public || starts.any(|start| host.starts_with(start))
    }

    fn allows(self, address: IpAddr) -> bool {
        match self {
            Self::Public => !NOT_PUBLIC.iter().any(|range| range.contains(&address)),
            Self::Loopback => address.is_loopback(),
        }
    }

    /// Those of a name's addresses that may be connected to.
    fn keep(self, mut addresses: Vec<SocketAddr>) -> Result<Vec<SocketAddr>, &'static str> {
        addresses.retain(|address| self.allows(address.ip()));
        match addresses.is_empty() {
            true => Err(self.rule()),
            false => Ok(addresses),
        }
    }

    fn rule(self) -> &'static str {
        match self {
            Self::Public => "only public https addresses are read",
            Self::Loopback => "only loopback addresses are read, as the service is on this machine",
        }
    }
}

/// Whether the name is one of those that are set aside for examples, tests and local use.
fn is_reserved(name: &str) -> bool {
    let name = format!(".{}", name.trim_end_matches('.'));
    let mut ends =
        ".example .invalid .localhost .test .example.com .example.net .example.org".split(' ');
    ends.any(|end| name.ends_with(end))
}

/// The connection is made to the very addresses that were checked, so a name cannot answer
/// otherwise in between.
impl Resolve for Reach {
    fn resolve(&self, name: Name) -> Resolving {
        let reach = *self;
        Box::pin(async move {
            let found = match reach {
                Self::Public => tokio::net::lookup_host((name.as_str(), 0)).await?.collect(),
                Self::Loopback if name.as_str() == "localhost" => vec![
                    (Ipv4Addr::LOCALHOST, 0).into(),
                    (Ipv6Addr::LOCALHOST, 0).into(),
                ],
                Self::Loopback => Vec::new(),
            };
            Ok(Box::new(reach.keep(found)?.into_iter()) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Reach::{Loopback, Public};

    #[test]
    fn each_reach_has_its_own_urls() {
        for (url, reach) in [
            ("https://cdn.shopify.com/a.jpg", Some(Public)),
            ("https://shop.example/a.jpg", None),
            ("https://93.184.216.34/a.jpg", Some(Public)),
            ("https://[2606:2800::1]/a.jpg", Some(Public)),
            ("http://127.0.0.1:81/a.jpg", Some(Loopback)),
            ("https://localhost/a.jpg", Some(Loopback)),
            ("http://[::1]/a.jpg", Some(Loopback)),
            ("https://0x7f.1/a.jpg", Some(Loopback)),
            ("http://cdn.shopify.com/a.jpg", None),
            ("http://127.0.0.1@shop.example/", None),
            ("http://localhost.shop.example/", None),
            ("ftp://127.0.0.1/a.jpg", None),
            ("https://10.1.2.3/", None),
            ("https://100.64.0.1/", None),
            ("https://169.254.1.1/", None),
            ("https://0.0.0.0/", None),
            ("https://[::ffff:192.168.0.1]/", None),
            ("https://[2002:a00:1::]/", None),
            ("https://[fd00::1]/", None),
            ("https://[fe80::1]/", None),
        ] {
            for tried in [Public, Loopback] {
                let is_read = tried.check(&url.parse().unwrap()).is_ok();
                assert_eq!(is_read, reach == Some(tried), "{url} by {tried:?}");
            }
        }
    }

    #[test]
    fn a_name_leads_only_to_its_public_addresses() {
        let [public, private] = ["93.184.216.34:0", "192.168.0.1:0"].map(|it| it.parse().unwrap());
        assert_eq!(Public.keep(vec![private, public]), Ok(vec![public]));
        assert!(Public.keep(vec![private]).is_err());
    }
}
