//! What each kind of group supports. One guard checks it, and the console's footer and forms read it.

use strum::{Display, EnumIter};

/// An action, or an option of one. It is displayed as the command line spells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter)]
#[strum(serialize_all = "lowercase")]
pub enum Feature {
    Cancel,
    Roll,
    Repoint,
    Rollback,
    Delete,
    #[strum(serialize = "--batch")]
    Batch,
    #[strum(serialize = "--paced")]
    Paced,
    #[strum(serialize = "--include-current")]
    IncludeCurrent,
    #[strum(serialize = "--upgrade")]
    Upgrade,
    #[strum(serialize = "--ignore-pdb")]
    IgnorePdb,
    #[strum(serialize = "--member")]
    Member,
    #[strum(serialize = "--canary")]
    Canary,
    #[strum(serialize = "--queue")]
    Queue,
    #[strum(serialize = "--from")]
    From,
    #[strum(serialize = "--force")]
    Force,
    #[strum(serialize = "--extension")]
    Extension,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    /// The planner honours it, or refuses it for a reason that depends on the group's live state.
    Yes,
    /// What the option asks for is always true of this kind, or it permits something that cannot happen. Forms do not
    /// offer it.
    AlreadyHolds,
    /// The text gives the reason, and what the operator can do instead.
    No(&'static str),
}

impl Support {
    pub fn is_supported(self) -> bool {
        !matches!(self, Self::No(_))
    }
}

/// The actions and options that one kind of group supports. Each kind has one `static` of this.
#[derive(Debug, PartialEq, Eq)]
pub struct Capabilities {
    pub cancel: Support,
    pub roll: Support,
    pub repoint: Support,
    pub rollback: Support,
    pub delete: Support,
    pub batch: Support,
    pub paced: Support,
    pub include_current: Support,
    pub member: Support,
    pub canary: Support,
    pub upgrade: Support,
    pub ignore_pdb: Support,
    pub from: Support,
    pub force: Support,
    pub extension: Support,
    /// Whether members report which target they run. If they do not, rolltop infers it from their age.
    pub members_report_version: bool,
    /// Whether equal labels on two groups mean the same release, as `1.42.0` does. A launch template's
    /// version number does not.
    pub labels_name_releases: bool,
}

impl Capabilities {
    /// What most kinds of group support. Each kind states how it differs.
    pub const COMMON: Self = Self {
        cancel: Support::Yes,
        roll: Support::Yes,
        repoint: Support::Yes,
        rollback: Support::Yes,
        delete: Support::No("rolltop deletes only Azure scale sets and VMs, and GCP templates"),
        batch: Support::Yes,
        paced: Support::Yes,
        include_current: Support::Yes,
        member: Support::No("its service chooses which nodes to replace"),
        canary: Support::No(
            "its service cannot stop after a few nodes; start with a whole small group instead, with --waves",
        ),
        upgrade: Support::No("only Azure has OS and extension upgrades of its own"),
        ignore_pdb: Support::AlreadyHolds,
        from: Support::No("only a GCP instance group can run two versions"),
        force: Support::No("it is for an Azure VM whose deletion has failed"),
        extension: Support::No("only Azure scale sets have extensions to delete"),
        members_report_version: true,
        labels_name_releases: true,
    };

    pub fn of(&self, feature: Feature) -> Support {
        match feature {
            Feature::Cancel => self.cancel,
            Feature::Roll => self.roll,
            Feature::Repoint => self.repoint,
            Feature::Rollback => self.rollback,
            Feature::Delete => self.delete,
            Feature::Batch => self.batch,
            Feature::Paced => self.paced,
            Feature::IncludeCurrent => self.include_current,
            Feature::Member => self.member,
            Feature::Canary => self.canary,
            Feature::Upgrade => self.upgrade,
            Feature::IgnorePdb => self.ignore_pdb,
            // The executor does the queueing, so every kind of group supports it.
            Feature::Queue => Support::Yes,
            Feature::From => self.from,
            Feature::Force => self.force,
            Feature::Extension => self.extension,
        }
    }
}
