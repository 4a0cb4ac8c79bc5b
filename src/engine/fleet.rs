//! Reads the fleet: continuously for the console, once for `status`, and the details of one group.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Engine, Error, Result, Selector};
use crate::clouds;
use crate::config::Selection;
use crate::fleet::{Group, Phase, Row, RowKey, Target, TargetChoice, TargetDiff};
use crate::http::{ErrorKind, Priority};
use crate::planner::{ListingGaps, Resolved, Resolver};
use crate::text::Text;
use crate::watch::{self, Inventory, RefreshDetail, Snapshot, SourceStatus, WatchTargets, Watcher};

impl Engine {
    /// Starts to poll the groups that `names` match, or all groups. A name that matches nothing shows no row.
    pub fn watch(&self, names: &[String]) -> Watcher {
        let mut selection = WatchTargets { ids: Vec::new(), globs: Vec::new() };
        for name in names {
            match self.sources.parse_id(name).into_iter().next() {
                Some((source, id)) => selection.ids.push(RowKey { source: source.name().clone(), id }),
                None => selection.globs.push(name.clone()),
            }
        }
        self.watch_selection(selection)
    }

    pub fn watch_selection(&self, selection: WatchTargets) -> Watcher {
        watch::start(self.sources.to_vec(), Arc::clone(&self.state), selection)
    }

    /// Reads the groups that `names` match, or all groups, once. `progress` is told how many of how many are read.
    pub async fn status(
        &self,
        names: &[String],
        detail: RefreshDetail,
        progress: impl Fn(usize, usize) + Send + Sync,
    ) -> Result<Snapshot> {
        let (inventory, ()) = tokio::join!(self.inventory(names), self.state.load());
        let snapshot = watch::refresh_once(&self.sources, &self.state, inventory?, detail, progress).await;
        self.save_history().await;
        Ok(snapshot)
    }

    /// Fails as `status` would if one of `names` matches nothing.
    pub async fn check_targets(&self, names: &[String]) -> Result<()> {
        if !names.is_empty() || self.selection().is_some() {
            self.inventory(names).await?;
        }
        Ok(())
    }

    async fn inventory(&self, names: &[String]) -> Result<Inventory> {
        match (names, self.selection()) {
            ([], None) => Ok(Priority::Idle.run(watch::inventory(&self.sources)).await),
            // A selection that matches nothing is an error, as a glob is, so that a typo cannot pass a check.
            ([], Some(_)) => Priority::Idle.run(self.inventory_of(&["*".into()])).await,
            _ => self.inventory_of(names).await,
        }
    }

    /// What `--tag` and `--view` narrow this run to, if they do.
    pub fn selection(&self) -> Option<&Selection> {
        self.sources.selection()
    }

    async fn inventory_of(&self, names: &[String]) -> Result<Inventory> {
        let mut resolver = Resolver::new(&self.sources, ListingGaps::Tolerate);
        let (mut groups, mut seen) = (Vec::new(), HashSet::new());
        for name in names {
            for resolved in resolver.resolve(&Selector::Text(name.clone())).await? {
                if seen.insert(resolved.resource.id.clone()) {
                    groups.push((resolved.source.clone(), self.group_of(resolved).await?));
                }
            }
        }
        let sources = match resolver.inventory {
            Some(inventory) => inventory.sources,
            // Only ids were given, so no source was listed.
            None => {
                let used =
                    self.sources.iter().filter(|source| groups.iter().any(|(name, _)| name == source.name()));
                used.map(SourceStatus::of).collect()
            }
        };
        Ok(Inventory { sources, groups })
    }

    async fn group_of(&self, Resolved { source, resource, read }: Resolved) -> Result<Group> {
        if let Some(group) = read {
            return Ok(Arc::unwrap_or_clone(group));
        }
        self.state.load().await;
        match self.planner.source(&source)?.read_row(&resource.id).await {
            Ok(row) => Ok(Arc::unwrap_or_clone(row.group)),
            Err(error) if error.kind == ErrorKind::NotFound => {
                Err(Error::no_such_group(&resource.id, &error))
            }
            Err(error) => Err(Error::unreadable(&resource, &error)),
        }
    }

    /// Lists the targets that a group could be given, newest first. It is empty where the cloud cannot list them.
    pub async fn choices(&self, key: &RowKey) -> Result<Vec<TargetChoice>> {
        let choices = self.planner.source(&key.source)?.cloud.choices(&key.id).await;
        choices.map_err(|error| Error::Incomplete(Text::of(error)))
    }

    /// Compares the group's previous target with its current one.
    pub async fn diff(&self, row: &Row) -> Result<TargetDiff> {
        let diff = self.planner.source(&row.source)?.cloud.diff(&row.group).await;
        diff.map_err(|error| Error::Incomplete(Text::of(error)))
    }

    /// Returns the group's saved target that `reference` names, if it names one.
    pub fn saved_target<'r>(&self, row: &'r Row, reference: &str) -> Result<Option<&'r Target>> {
        self.planner.source(&row.source)?.saved_target(&row.group, reference).map_err(Error::Usage)
    }

    /// Returns the row as if the group had only its canary of `target`, if a deploy is holding one there.
    pub fn held_canary(&self, row: &Row, target: &Target) -> Option<Row> {
        let goal = self.state.journal.held_canary(&row.group.id)?;
        let is_held = goal.saved_target(&row.group) == Some(target)
            && matches!(row.phase(), Phase::Pending | Phase::Settled);
        crate::exec::covered_part(&goal, row).filter(|canary| is_held && !canary.group.members().is_empty())
    }

    /// Whether the group's last rollout was heading for `reference`, on a cloud that saves a target only once its
    /// rollout has succeeded.
    pub fn was_attempted(&self, row: &Row, reference: &str) -> Result<bool> {
        let Some(to) = row.group.rollout.as_ref().and_then(|rollout| rollout.to.as_ref()) else {
            return Ok(false);
        };
        self.planner.source(&row.source)?.cloud.is_target(&row.group, to, reference).map_err(Error::Usage)
    }

    /// The URL of the group's page in its cloud's web console.
    pub fn portal(&self, row: &Row) -> Option<String> {
        clouds::provider(row.group.cloud)?.portal(&self.sources.named(&row.source)?.config, &row.group)
    }
}
