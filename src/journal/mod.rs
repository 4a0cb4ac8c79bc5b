//! The durable record of what was done, the locks that follow from it, and what is remembered between runs.
//!
//! Any number of rolltops may share one state folder. Methods that touch the disk block.

mod agenda;
mod checkpoint;
mod entry;
mod ledger;
mod lines;
mod liveness;
mod memory;

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;

pub use agenda::{Agenda, PlanSummary};
use checkpoint::Checkpoint;
pub use entry::{Entry, Event, Outcome, PlannedTurn, StepOutcome, StopCause};
pub use ledger::{Begun, Loosened, OpenPlan, Stage};
use lines::Lines;
pub use liveness::Alive;
use memory::Memory;

use crate::fleet::{Group, History, Recollection, ResourceId, Row, SourceName, Text, Timing};
use crate::plan::PlanId;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the journal at {} cannot be used: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{holder} is running {title} (plan {plan}); wait for it, or cancel it first")]
    Locked { plan: PlanId, title: Text, holder: Text },
    #[error("stopped by {0}")]
    Stopped(Text),
    #[error("plan {0} is not waiting to be resumed")]
    NotResumable(PlanId),
}

pub struct Journal {
    folder: PathBuf,
    operator: Text,
    /// Held across disk work, so that it is done once and in order.
    file: Mutex<(Lines, Checkpoint)>,
    /// Never held across disk work, so that asking is always quick.
    view: Mutex<View>,
    memory: Memory,
}

#[derive(Default)]
struct View {
    ledger: ledger::Ledger,
    alive: HashSet<PlanId>,
    /// Whether anything has changed since `refresh` last said so.
    changed: bool,
}

/// The newest entries, oldest first.
pub struct Excerpt {
    pub entries: Vec<Entry>,
    /// Lines among them that are torn, or of a later format.
    pub unreadable: usize,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Journal {
    /// Reads nothing yet.
    pub fn at(folder: &Path) -> Self {
        let user = ["USER", "USERNAME", "LOGNAME"].iter().find_map(|name| std::env::var(name).ok());
        let file = (Lines::at(folder.join("journal.jsonl")), Checkpoint::at(folder.join("checkpoint.json")));
        Self {
            folder: folder.to_owned(),
            operator: user.filter(|user| !user.is_empty()).unwrap_or_else(anonymous).into(),
            file: Mutex::new(file),
            view: Mutex::default(),
            memory: Memory::at(folder.join("memory.jsonl")),
        }
    }

    pub fn path(&self) -> PathBuf {
        self.folder.join("journal.jsonl")
    }

    fn failed(&self, cause: io::Error) -> Error {
        Error::Io { path: self.path(), cause }
    }

    /// Takes in what this and other rolltops have recorded, and says whether there was anything. Watching
    /// goes on without a readable state folder; a write finds out for itself.
    pub fn refresh(&self) -> bool {
        if let Err(error) = self.catch_up(&mut locked(&self.file)) {
            tracing::warn!(%error, "the journal could not be read");
        }
        self.catch_up_memory();
        std::mem::take(&mut locked(&self.view).changed)
    }

    /// Makes the next [`Journal::refresh`] report a change.
    pub fn announce(&self) {
        locked(&self.view).changed = true;
    }

    fn catch_up_memory(&self) {
        if self.memory.refresh() {
            self.announce();
        }
    }

    /// As [`Journal::refresh`], but leaves the news for whoever is watching.
    pub fn catch_up_quietly(&self) -> Result<(), Error> {
        self.catch_up_memory();
        self.catch_up(&mut locked(&self.file)).map_err(|cause| self.failed(cause))
    }

    fn catch_up(&self, (lines, checkpoint): &mut (Lines, Checkpoint)) -> io::Result<()> {
        if let Some(ledger) = checkpoint.load_once(lines) {
            locked(&self.view).ledger = ledger;
        }
        if !lines.still_leads_here()? {
            lines.rewind();
            *locked(&self.view) = View { changed: true, ..View::default() };
        }
        let read = lines.read_on(|line| {
            if let Some(entry) = Entry::parse(line) {
                locked(&self.view).ledger.take_in(entry);
            }
        })?;
        let open: Vec<_> = locked(&self.view).ledger.plans.iter().map(|plan| plan.id.clone()).collect();
        let alive = open.into_iter().filter(|plan| liveness::is_alive(&self.folder, plan)).collect();
        let mut view = locked(&self.view);
        view.changed |= read > 0 || view.alive != alive;
        view.alive = alive;
        let due = checkpoint.is_due(read).then(|| view.ledger.clone());
        drop(view);
        due.into_iter().for_each(|ledger| checkpoint.save(lines, ledger));
        Ok(())
    }

    /// Appends and syncs, if `allowed` agrees. No other rolltop can write in between.
    fn append_if(
        &self,
        plan: &PlanId,
        event: Event,
        allowed: impl FnOnce(&View) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut file = locked(&self.file);
        let mut writing = file.0.lock().map_err(|cause| self.failed(cause))?;
        self.catch_up(&mut file).map_err(|cause| self.failed(cause))?;
        allowed(&locked(&self.view))?;
        let entry = Entry::now(plan.clone(), self.operator.clone(), event);
        let written = writing.append([&entry]).and_then(|()| writing.sync());
        written.and_then(|()| self.catch_up(&mut file)).map_err(|cause| self.failed(cause))
    }

    pub fn append(&self, plan: &PlanId, event: Event) -> Result<(), Error> {
        self.append_if(plan, event, |_| Ok(()))
    }

    /// Records that a write is about to be sent, unless the plan has been told to stop.
    pub fn append_unless_stopped(&self, plan: &PlanId, event: Event) -> Result<(), Error> {
        self.append_if(plan, event, |view| match view.ledger.plan(plan).and_then(|open| open.stop.as_ref()) {
            Some((by, _)) => Err(Error::Stopped(by.clone())),
            None => Ok(()),
        })
    }

    /// Records that a plan starts or resumes, unless another holds one of `needs`. Its locks last as long
    /// as the value returned, or as the process.
    pub fn begin(&self, plan: &PlanId, event: Event, needs: &[ResourceId]) -> Result<Alive, Error> {
        let alive = Alive::claim(&self.folder, plan).map_err(|cause| self.failed(cause))?;
        let alive = alive.ok_or_else(|| Error::NotResumable(plan.clone()))?;
        let resumes = matches!(event, Event::Resumed { .. });
        self.append_if(plan, event, |view| match view.holders(needs).find(|holder| holder.id != *plan) {
            Some(holder) => Err(holder.lock_error()),
            None if resumes && view.ledger.plan(plan).is_none() => Err(Error::NotResumable(plan.clone())),
            None => Ok(()),
        })?;
        Ok(alive)
    }

    /// The running plans that hold any of `ids`, in the order in which they began.
    pub fn holders(&self, ids: &[ResourceId]) -> Vec<OpenPlan> {
        locked(&self.view).holders(ids).cloned().collect()
    }

    /// Who has told the plan to stop, and why.
    pub fn stop_request(&self, plan: &PlanId) -> Option<(Text, StopCause)> {
        locked(&self.view).ledger.plan(plan)?.stop.clone()
    }

    /// Plans whose rolltop went away before they were done.
    pub fn unfinished(&self) -> Vec<OpenPlan> {
        let view = locked(&self.view);
        view.ledger.plans.iter().filter(|plan| view.is_unfinished(plan)).cloned().collect()
    }

    pub fn agenda(&self) -> Agenda {
        Agenda::of(&locked(&self.view))
    }

    pub fn excerpt(&self, most: usize) -> Result<Excerpt, Error> {
        let lines = locked(&self.file).0.last(most).map_err(|cause| self.failed(cause))?;
        let entries: Vec<_> = lines.iter().filter_map(|line| Entry::parse(line)).collect();
        Ok(Excerpt { unreadable: lines.len() - entries.len(), entries })
    }

    /// Judges a read, and remembers what it teaches.
    pub fn observe(&self, source: SourceName, group: Arc<Group>, timing: Timing, now: Timestamp) -> Row {
        let id = group.id.clone();
        self.remember(&id, |memory| {
            locked(&self.view).complete(&id, memory);
            Row::observe(source, group, memory, timing, now)
        })
    }

    pub fn remember<T>(&self, id: &ResourceId, change: impl FnOnce(&mut Recollection) -> T) -> T {
        self.memory.update(id, change)
    }

    /// Saves what has been remembered.
    pub fn flush(&self) -> Result<(), Error> {
        self.memory.flush().map_err(|cause| self.failed(cause))
    }
}

impl History for Journal {
    fn recall(&self, id: &ResourceId) -> Recollection {
        let mut memory = self.memory.get(id);
        locked(&self.view).complete(id, &mut memory);
        memory
    }
}

impl View {
    fn holders<'a>(&'a self, ids: &'a [ResourceId]) -> impl Iterator<Item = &'a OpenPlan> {
        self.ledger.plans.iter().filter(|plan| self.alive.contains(&plan.id) && plan.holds_any(ids))
    }

    fn is_unfinished(&self, plan: &OpenPlan) -> bool {
        !self.alive.contains(&plan.id) && plan.stop.is_none() && plan.remaining().next().is_some()
    }

    /// Adds the journal's part to what is remembered of a group.
    fn complete(&self, id: &ResourceId, memory: &mut Recollection) {
        let record = self.ledger.groups.get(id).cloned().unwrap_or_default();
        let open =
            self.ledger.plans.iter().filter_map(|plan| plan.rollout_on(id, self.alive.contains(&plan.id)));
        memory.own = record.own.into_iter().chain(open).max_by_key(|own| own.at);
        memory.rolled_back_from = record.rolled_back_from;
        memory.rolled_back_to = record.rolled_back_to;
    }
}

fn anonymous() -> String {
    #[cfg(unix)]
    return format!("uid {}", rustix::process::getuid().as_raw());
    #[cfg(not(unix))]
    "an unnamed user".into()
}
