//! Finds the labels of instance groups. A group has none of its own, so they are those that it gives its VMs: its
//! templates' and its all-instances configuration's.
//!
//! A template cannot change, so a project's are listed only when a group uses one that is not cached.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::clouds::gcp::api::Aggregate;
use crate::clouds::gcp::client::Client;
use crate::clouds::gcp::ids::TemplateId;
use crate::clouds::gcp::mig::api::{get_template_labels, list_template_labels};
use crate::clouds::gcp::mig::model::Mig;
use crate::clouds::shared::optional::{optional, within};
use crate::fleet::Tags;

const LIST_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_AFTER_ERROR: Duration = Duration::from_secs(60);
const RETRY_AFTER_DENIAL: Duration = Duration::from_secs(600);

/// The labels of the templates that each project's groups use.
#[derive(Default)]
pub struct LabelCache(Mutex<HashMap<String, ProjectLabels>>);

#[derive(Default)]
struct ProjectLabels {
    templates: HashMap<TemplateId, Tags>,
    /// A request has failed, and none is made until then.
    retry_at: Option<Instant>,
}

impl LabelCache {
    fn with<T>(&self, project: &str, work: impl FnOnce(&mut ProjectLabels) -> T) -> T {
        work(self.0.lock().entry(project.to_owned()).or_default())
    }

    /// The templates that are worth a request now.
    fn missing<'a>(&self, project: &str, used: impl Iterator<Item = &'a TemplateId>) -> Vec<TemplateId> {
        self.with(project, |cached| {
            let may_ask = cached.retry_at.is_none_or(|at| at <= Instant::now());
            used.filter(|id| may_ask && !cached.templates.contains_key(id)).cloned().collect()
        })
    }

    /// In a canary the main version's labels win, so that the group does not change teams part way.
    pub fn labels_of(&self, mig: &Mig) -> Tags {
        let cache = self.0.lock();
        let cached = |id| cache.get(&mig.id.project)?.templates.get(id).cloned();
        let templates = templates_of(mig).chain(mig.main_version().map(|version| &version.release.template));
        let inherited =
            templates.fold(Tags::none(), |all, id| all.overridden_by(&cached(id).unwrap_or_default()));
        inherited.overridden_by(&mig.labels)
    }
}

fn templates_of(mig: &Mig) -> impl Iterator<Item = &TemplateId> {
    mig.versions().iter().map(|version| &version.release.template)
}

/// Lists a project's templates if that has never been tried. This can run beside the first list of its groups.
pub async fn prefetch(client: &Client, project: &str) {
    if client.needs_tags && !client.labels.0.lock().contains_key(project) {
        list(client, project).await;
    }
}

/// Caches the labels that a project's groups need, and drops all others.
pub async fn update(client: &Client, project: &str, migs: &[&Mig]) {
    if !client.needs_tags {
        return;
    }
    let used: HashSet<_> = migs.iter().flat_map(|mig| templates_of(mig)).collect();
    let missing = || client.labels.missing(project, used.iter().copied());
    // A source may name its project by number, while links have the id.
    let is_local = |id: &TemplateId| migs.first().is_some_and(|mig| mig.project == id.project);
    if missing().iter().any(is_local) {
        list(client, project).await;
    }
    for id in missing() {
        get(client, project, id).await;
    }
    client.labels.with(project, |cached| {
        cached.templates.retain(|id, _| used.contains(id));
        cached.templates.shrink_to_fit();
    });
}

/// Caches the labels that one group needs.
pub async fn update_one(client: &Client, mig: &Mig) {
    if client.needs_tags {
        for id in client.labels.missing(&mig.id.project, templates_of(mig)) {
            get(client, &mig.id.project, id).await;
        }
    }
}

async fn list(client: &Client, project: &str) {
    let listed = within(LIST_TIMEOUT, list_template_labels(client, project)).await;
    client.labels.with(project, |cached| {
        let error = match listed {
            Ok(Aggregate { found, gaps }) => {
                let labelled = found.into_iter().filter_map(|(_, template)| {
                    Some((TemplateId::parse(&template.self_link)?, template.properties.labels))
                });
                cached.templates.extend(labelled);
                gaps.into_iter().next()
            }
            Err(error) => Some(error),
        };
        cached.retry_at = error.map(|error| {
            tracing::info!(%error, "the templates' labels could not be listed");
            let delay = if error.is_unavailable() { RETRY_AFTER_DENIAL } else { RETRY_AFTER_ERROR };
            Instant::now() + client.scale.real(delay)
        });
    });
}

async fn get(client: &Client, project: &str, id: TemplateId) {
    let read = async {
        match get_template_labels(client, &id).await {
            Ok(template) => Ok(template.properties.labels),
            // Asking again would not help, so this template's labels stay unknown.
            Err(error) if error.is_unavailable() => Ok(Tags::default()),
            Err(error) => Err(error),
        }
    };
    if client.labels.missing(project, [&id].into_iter()).is_empty() {
        return;
    }
    let labels = optional(read).await;
    client.labels.with(project, |cached| match labels {
        Some(labels) => drop(cached.templates.insert(id, labels)),
        None => cached.retry_at = Some(Instant::now() + client.scale.real(RETRY_AFTER_ERROR)),
    });
}
