//! Reads and replaces a file of schedules, which several compilations may share.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;

/// Room for about a hundred thousand regions.
const MAX_FILE_BYTES: u64 = 64 << 20;

pub fn read(path: &Path) -> io::Result<String> {
    read_from(&mut File::open(path)?)
}

fn read_from(file: &mut File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other(format!(
            "the file is larger than the limit of {MAX_FILE_BYTES} bytes"
        )));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Opens or creates the file, and keeps other compilations from writing to it.
fn lock(path: &Path) -> io::Result<File> {
    if path.metadata().is_ok_and(|found| !found.is_file()) {
        return Err(io::Error::other("it is not a regular file"));
    }
    loop {
        let file = (File::options().read(true).append(true).create(true)).open(path)?;
        file.lock()?;
        // The process that held the lock may have replaced the file, which leaves this lock on the old inode.
        if file.metadata()?.ino() == path.metadata()?.ino() {
            return Ok(file);
        }
    }
}

/// Replaces the file whole, so that a compilation that is killed or fills the disk spoils nothing.
pub fn update(
    path: &Path,
    change: impl FnOnce(&str) -> io::Result<Option<String>>,
) -> io::Result<()> {
    let mut file = lock(path)?;
    let Some(text) = change(&read_from(&mut file)?)? else {
        return Ok(());
    };
    let (path, old) = (path.canonicalize()?, file.metadata()?);
    let mut new = tempfile::NamedTempFile::new_in(path.parent().expect("a file is in a folder"))?;
    new.write_all(text.as_bytes())?;
    new.as_file().set_permissions(old.permissions())?;
    // Only root may give a file away, and only root needs to.
    let _ = fchown(&new, Some(old.uid()), Some(old.gid()));
    new.persist(path)?;
    Ok(())
}
