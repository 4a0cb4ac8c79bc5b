//! One roll for everything chosen in the cluster.

use super::Drafter;
use crate::clouds::PlanError;
use crate::clouds::spot::action::{Deed, Selection, Start};
use crate::clouds::spot::api;
use crate::clouds::spot::rolls::SIGNATURE;
use crate::clouds::spot::snapshot::Pool;
use crate::fleet::{Health, Percent, ResourceId, Target, Text, counted};
use crate::plan::{Disruption, GuardId, RollOptions, Span, Step, Undo};

const LONGEST_COMMENT: usize = 256;

impl Drafter<'_> {
    /// Nodes report no image, so a roll takes all that a group has.
    pub(super) fn roll_whole(&mut self, options: &RollOptions) -> Result<(), PlanError> {
        if !self.aims_at_cluster() {
            return self.roll(
                Selection::Groups(self.order.aims.iter().map(|aim| aim.id.clone()).collect()),
                options,
            );
        }
        let pools = &self.snapshot.pools;
        if pools.iter().any(|pool| !self.aims_at(&pool.id)) {
            let names = Text::list(pools.iter().map(|pool| &pool.name), 50);
            self.warn(format!("Rolling the cluster takes every node group in it: {names}."));
        }
        self.roll(Selection::Cluster, options)
    }

    pub(super) fn roll(&mut self, selection: Selection, options: &RollOptions) -> Result<(), PlanError> {
        let snapshot = self.snapshot;
        let place = &snapshot.cluster.place;
        if options.upgrade.is_some() {
            self.refuse(
                GuardId::Unsupported,
                "--upgrade is for Azure scale sets; leave it out to replace the nodes",
            );
        }
        let pools: Vec<_> = selection.pools(snapshot).iter().filter_map(|id| snapshot.pool(id)).collect();
        pools.iter().for_each(|pool| self.rely_on_image(pool));
        let nodes = selection.node_ids(snapshot);
        if nodes.is_empty() {
            self.note(format!(
                "There is no node to replace in {}. New nodes boot the saved image.",
                self.aimed_names()
            ));
            return Ok(());
        }
        let mark = format!("{:016x}", self.order.marks().fresh().as_u64_pair().1);
        let image = |pool: &&Pool| {
            (pool.id.clone(), self.target_afterwards(pool).map(|t| t.reference).unwrap_or_default())
        };
        let start = Start {
            comment: self.comment(&mark, &selection),
            mark: mark.into(),
            after: snapshot.rolls.latest().map(|roll| roll.id.clone()),
            images: pools.iter().map(image).collect(),
            batch: options.batch(),
            // The nearest that Ocean has to a paced roll: it stops at the first batch with a node that fails.
            min_healthy: options.paced.then_some(Percent::new(100)),
            respect_pdb: !options.ignore_pdb,
            queue: self.order.intent.queues(),
            allowance: snapshot.cluster.allowance,
            selection,
        };
        let percent = start.batch_percent(nodes.len());
        let disrupts = self.disruptions(&start.selection, &pools, percent);
        disrupts.iter().for_each(|disruption| self.involve(disruption.group()));
        let what = match start.selection {
            Selection::Cluster => format!("all of {}", snapshot.cluster.template.name),
            _ => Text::list(pools.iter().map(|pool| &pool.name), 6).to_string(),
        };
        let summary =
            format!("start one roll of {what}: {}, {percent} at a time", counted(nodes.len(), "node"));
        let request = api::start(place, &start, &nodes)?;
        let begin = self.step(&place.cluster, summary, Deed::Start(start.clone()), Some(&request));
        let follow =
            self.step(&place.cluster, "follow the roll to its end".into(), Deed::Follow(start), None);
        self.draft.steps.extend([Step { disrupts, ..begin }, Step { span: Span::Rollout, ..follow }]);
        self.explain_roll(options);
        Ok(())
    }

    pub(super) fn rely_on_image(&mut self, pool: &Pool) {
        let image =
            self.snapshot.cluster.target(pool).map_or_else(|| "none".into(), |target| target.reference);
        self.draft.rely_on(format!("the image of {} ({})", pool.name, pool.id), image);
    }

    /// The pool's target once the steps drafted so far have run.
    pub(super) fn target_afterwards(&self, pool: &Pool) -> Option<Target> {
        let retarget =
            self.draft.steps.iter().flat_map(|step| &step.retargets).rfind(|it| it.group == pool.id);
        retarget.map(|retarget| retarget.to.clone()).or_else(|| self.snapshot.cluster.target(pool))
    }

    /// It also names the node groups, if they fit: AKS echoes none, nor does any roll of chosen nodes.
    fn comment(&self, mark: &str, selection: &Selection) -> Text {
        let signed = format!("{SIGNATURE} {} {mark}", self.order.intent.verb());
        let (Selection::Groups(pools) | Selection::Nodes { of: pools, .. }) = selection else {
            return signed.into();
        };
        let full = pools.iter().fold(signed.clone(), |comment, pool| format!("{comment} {pool}"));
        if full.len() <= LONGEST_COMMENT { full } else { signed }.into()
    }

    /// Ocean brings up each batch's new nodes before it drains the old ones.
    fn disruptions(&self, selection: &Selection, pools: &[&Pool], batch: Percent) -> Vec<Disruption> {
        let count = |pool: &&Pool| {
            let view = self.snapshot.view(pool, self.history);
            let nodes = selection.nodes_of(self.snapshot, &pool.id);
            let serving =
                nodes.iter().filter(|node| matches!(view.health(node), Health::Healthy | Health::Unknown));
            [nodes.len(), serving.count()].map(|count| u32::try_from(count).unwrap_or(u32::MAX))
        };
        let disruption = |group: &ResourceId, [total, serving]: [u32; 2]| {
            let at_once = batch.of_rounded_up(total);
            (total > 0).then(|| Disruption::Platform {
                group: group.clone(),
                total,
                serving,
                at_once,
                surge: at_once,
            })
        };
        if matches!(selection, Selection::Cluster) {
            let sum =
                pools.iter().map(count).fold([0, 0], |[total, serving], [a, b]| [total + a, serving + b]);
            return Vec::from_iter(disruption(&self.snapshot.cluster.place.cluster, sum));
        }
        pools.iter().filter_map(|pool| disruption(&pool.id, count(pool))).collect()
    }

    fn explain_roll(&mut self, options: &RollOptions) {
        self.note("Ocean brings up new nodes before it drains old ones. Its batches go by size, so counts are estimates.");
        if options.paced {
            self.note(
                "Ocean paces the roll itself. It will stop at the first batch in which any new node fails.",
            );
        }
        if let Some(trouble) = self.snapshot.controller_trouble() {
            self.warn(format!("{trouble} A roll fails without it."));
        }
        if options.ignore_pdb && self.snapshot.cluster.place.flavour.has_disruption_budgets() {
            self.warn(
                "Pod disruption budgets are ignored: a drain may take down every replica of a service.",
            );
        } else if self.snapshot.cluster.place.flavour.has_disruption_budgets() {
            self.draft
                .leaves
                .push("A node whose drain would break a pod disruption budget is left as it is.".into());
        }
        if self.draft.undo == Undo::NotNeeded {
            self.draft.undo =
                Undo::Impossible("replaced nodes are gone; cancelling stops further batches".into());
        }
    }
}
