//! Where the config and the journal live.

use std::path::{Path, PathBuf};

use directories::{BaseDirs, ProjectDirs};

fn project() -> Option<ProjectDirs> {
    ProjectDirs::from("", "", "rolltop")
}

/// `None` for a user with no home.
pub fn default_path() -> Option<PathBuf> {
    Some(project()?.config_dir().join("config.toml"))
}

/// `ROLLTOP_STATE_DIR`, else the platform's state folder. A user with no home gets one in the working folder.
pub fn state_dir() -> PathBuf {
    let named = std::env::var_os("ROLLTOP_STATE_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    // Only Linux has a folder for state as such.
    let usual = || project().map(|dirs| dirs.state_dir().unwrap_or(dirs.data_local_dir()).to_owned());
    named.or_else(usual).unwrap_or_else(|| ".rolltop".into())
}

/// A path as the config means it: `~` is the home, and a relative one starts at the config's folder.
pub(super) fn beside(config: &Path, path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), BaseDirs::new()) {
        (Ok(rest), Some(dirs)) => dirs.home_dir().join(rest),
        _ => config.parent().unwrap_or(Path::new("")).join(path),
    }
}
