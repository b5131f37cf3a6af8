//! Hashes that are remembered between readings, so that unchanged photos are not read again.
//!
//! The file is a list of pairs: a digest of a photo's path and [`Stamp`], and the photo's SHA-256.
//! A digest of all the pairs ends it, so a damaged or half-written file counts as empty.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use sha2::{Digest, Sha256};

use crate::workers::lock;

type Pairs = BTreeMap<[u8; 32], [u8; 32]>;

/// What the file system says of a file, and says otherwise after any change to it.
#[derive(PartialEq)]
pub(super) struct Stamp {
    pub(super) size_bytes: u64,
    /// Since 1970: when its content was changed, and when its inode was, which no program can set back.
    times: [Option<Duration>; 2],
    inode: u64,
}

impl Stamp {
    pub(super) fn of(metadata: &Metadata) -> Self {
        let since_1970 =
            |time: std::io::Result<SystemTime>| time.ok()?.duration_since(UNIX_EPOCH).ok();
        #[cfg(unix)]
        let (changed, inode) = {
            use std::os::unix::fs::MetadataExt;
            let seconds = u64::try_from(metadata.ctime()).ok();
            (
                seconds.map(|seconds| Duration::new(seconds, metadata.ctime_nsec() as u32)),
                metadata.ino(),
            )
        };
        #[cfg(not(unix))]
        let (changed, inode) = (since_1970(metadata.created()), 0);
        Self {
            size_bytes: metadata.len(),
            times: [since_1970(metadata.modified()), changed],
            inode,
        }
    }

    /// Whether a write at `moment` or later would give it another stamp. File systems' clocks go
    /// in ticks, and a second write within one tick leaves the times as they are.
    pub(super) fn was_settled(&self, moment: SystemTime) -> bool {
        let moment = moment.duration_since(UNIX_EPOCH).unwrap_or_default();
        let is_apart = |time: Duration| {
            // FAT counts in steps of two seconds. Those that count fractions tick every 16 ms at most.
            let margin_ms = if time.subsec_nanos() == 0 { 3000 } else { 100 };
            time.abs_diff(moment) > Duration::from_millis(margin_ms)
        };
        // A camera may date a photo in the future, but an inode's time there is a write since.
        matches!(self.times, [Some(modified), Some(changed)]
            if is_apart(modified) && is_apart(changed) && changed < moment)
    }

    fn key(&self, path: &Path) -> [u8; 32] {
        let mut hasher = Sha256::new();
        let times = self.times.map(|time| time.unwrap_or_default().as_nanos());
        for number in times
            .into_iter()
            .chain([self.size_bytes.into(), self.inode.into()])
        {
            hasher.update(number.to_le_bytes());
        }
        hasher
            .chain_update(path.as_os_str().as_encoded_bytes())
            .finalize()
            .into()
    }
}

pub(super) struct Hashes {
    file: PathBuf,
    /// Read when the first photo is asked for.
    stored: OnceLock<Pairs>,
    /// Those of this reading. Only they are saved, so the file does not grow for ever.
    used: Mutex<Pairs>,
}

impl Hashes {
    pub(super) fn new(file: &Path) -> Self {
        Self {
            file: file.to_owned(),
            stored: OnceLock::new(),
            used: Mutex::default(),
        }
    }

    pub(super) fn get(&self, path: &Path, stamp: &Stamp) -> Option<[u8; 32]> {
        let key = stamp.key(path);
        let sha256 = *self
            .stored
            .get_or_init(|| self.load().unwrap_or_default())
            .get(&key)?;
        lock(&self.used).insert(key, sha256);
        Some(sha256)
    }

    pub(super) fn insert(&self, path: &Path, stamp: &Stamp, sha256: [u8; 32]) {
        lock(&self.used).insert(stamp.key(path), sha256);
    }

    fn load(&self) -> Option<Pairs> {
        let bytes = fs::read(&self.file).ok()?;
        let (pairs, digest) = bytes.split_last_chunk::<32>()?;
        let (halves, _) = pairs.as_chunks::<32>();
        (Sha256::digest(pairs) == *digest).then(|| {
            halves
                .chunks_exact(2)
                .map(|pair| (pair[0], pair[1]))
                .collect()
        })
    }

    /// A failure only costs the next reading its time.
    pub(super) fn save(&self) {
        let used = lock(&self.used);
        if self.stored.get().is_none_or(|stored| *stored == *used) {
            return;
        }
        let mut bytes: Vec<u8> = used
            .iter()
            .flat_map(|(key, sha256)| [*key, *sha256])
            .flatten()
            .collect();
        bytes.extend(Sha256::digest(&bytes));
        _ = self.file.parent().map(fs::create_dir_all);
        _ = fs::write(&self.file, bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_within_a_tick_of_the_hashing_proves_nothing() {
        let was_settled = |modified_ms, changed_ms| {
            let times = [modified_ms, changed_ms].map(|ms| Some(Duration::from_millis(ms)));
            Stamp {
                size_bytes: 1,
                times,
                inode: 1,
            }
            .was_settled(UNIX_EPOCH + Duration::from_millis(10_500))
        };
        assert!(was_settled(10_300, 10_300) && was_settled(7000, 7000) && was_settled(99_001, 1));
        assert!(!was_settled(10_490, 1) && !was_settled(1, 10_490) && !was_settled(10_510, 1));
        assert!(!was_settled(8000, 8000) && !was_settled(11_001, 11_001));
    }
}
