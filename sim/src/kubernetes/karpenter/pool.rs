//! A NodePool and its NodeClaims. Drift launches a replacement, waits for it, and then drains the old node.

use serde_json::{Value, json};

use super::class::{Class, ami_of};
use super::object::{CREATED_AGO, Object};
use super::scenario::NodePoolSpec;
use crate::clock::{Moment, Span};
use crate::kubernetes::scenario::{Amount, ClusterSpec};
use crate::kubernetes::{hex_digits, suffix};
use crate::node_host::{Hold, Machine, Turnover};

const TICK: Span = Span::seconds(2);
/// Invented: how long after its class has resolved a claim is found to have drifted.
const DETECT_TIME: Span = Span::seconds(10);
const LAUNCH_TIMEOUT: Span = Span::seconds(5 * 60);
const REGISTRATION_TIMEOUT: Span = Span::seconds(15 * 60);
/// How long an instance type that had no capacity is not tried again.
const CAPACITY_BACKOFF: Span = Span::seconds(3 * 60);

/// What becomes of a claim on a given image.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Boot {
    Registers,
    NeverRegisters,
    LaunchFails,
    NoCapacity,
}

pub struct Images {
    missing: Vec<String>,
    broken: Vec<(String, Boot)>,
}

impl Images {
    pub fn new(cluster: &ClusterSpec) -> Self {
        let kinds = [
            (&cluster.bad_images, Boot::NeverRegisters),
            (&cluster.unlaunchable, Boot::LaunchFails),
            (&cluster.no_capacity, Boot::NoCapacity),
        ];
        let broken = kinds.iter().flat_map(|(images, boot)| images.iter().map(|it| (ami_of(it), *boot)));
        Self { missing: cluster.missing_images.clone(), broken: broken.collect() }
    }

    pub fn resolve(&self, image: &str) -> Option<String> {
        (!self.missing.iter().any(|missing| missing == image)).then(|| ami_of(image))
    }

    fn boot(&self, ami: &str) -> Boot {
        self.broken.iter().find(|(broken, _)| broken == ami).map_or(Boot::Registers, |(_, boot)| *boot)
    }
}

/// What the rest of the cluster means for a drift.
pub struct Surroundings {
    pub images: Images,
    pub held: Vec<Hold>,
    pub not_ready: Vec<String>,
}

pub struct Claim {
    pub name: String,
    pub node: String,
    pub provider_id: String,
    pub ami: String,
    pub boot: Boot,
    pub created: Moment,
    pub registered: Option<Moment>,
    pub drifted: Option<Moment>,
    /// The claim that was launched to take its place.
    pub replacement: Option<String>,
    pub deleted: Option<Moment>,
}

pub struct Pool {
    pub spec: NodePoolSpec,
    pub object: Object,
    pub claims: Vec<Claim>,
    /// The last claim that did not come up, with how and when it failed, unless a later one has come up.
    pub failure: Option<(String, Boot, Moment)>,
    now: Moment,
    created: usize,
}

impl Pool {
    pub fn new(spec: &NodePoolSpec, class: &Class) -> Self {
        let object = Object::new(json!({
            "apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": { "name": spec.name },
            "spec": {
                "disruption": {
                    "budgets": spec.budgets, "consolidateAfter": "0s", "consolidationPolicy": "WhenEmptyOrUnderutilized",
                },
                "limits": { "cpu": 1000 },
                "template": { "spec": {
                    "expireAfter": "720h", "terminationGracePeriod": spec.grace_period,
                    "nodeClassRef": { "group": class.kind.group(), "kind": class.kind.name(), "name": spec.class },
                    "requirements": [{ "key": "kubernetes.io/arch", "operator": "In", "values": ["amd64"] }],
                } },
            },
        }));
        let began = Moment::START - spec.began;
        let mut pool = Self {
            spec: spec.clone(),
            object,
            claims: Vec::new(),
            failure: None,
            now: Moment::START,
            created: 0,
        };
        for index in 0..spec.size {
            let was = spec.was.as_ref().filter(|_| index + spec.updated < spec.size);
            let is_new = spec.was.is_some() && was.is_none();
            let created = if is_new { began } else { Moment::START - CREATED_AGO };
            let claim = pool.new_claim(ami_of(was.unwrap_or(&class.selected)), Boot::Registers, created);
            pool.claims.push(Claim { registered: Some(created), drifted: was.map(|_| began), ..claim });
        }
        pool
    }

    pub fn class(&self) -> &str {
        self.object.text("/spec/template/spec/nodeClassRef/name")
    }

    fn new_claim(&mut self, ami: String, boot: Boot, created: Moment) -> Claim {
        self.created += 1;
        let seed = (&self.spec.name, self.created);
        let subnet = u8::from_str_radix(&hex_digits(&self.spec.name, 2), 16).unwrap_or(0);
        Claim {
            name: format!("{}-{}", self.spec.name, suffix(seed, 5)),
            node: format!(
                "ip-10-{subnet}-{}-{}.ec2.internal",
                1 + self.created / 240,
                10 + self.created % 240
            ),
            provider_id: format!("aws:///us-east-1a/i-0{}", hex_digits(seed, 16)),
            ami,
            boot,
            created,
            registered: None,
            drifted: None,
            replacement: None,
            deleted: None,
        }
    }

    pub fn advance(&mut self, now: Moment, class: &Class, surroundings: &Surroundings) {
        // An edited class starts with a clean record.
        self.failure.take_if(|(_, _, at)| *at < class.resolved);
        while self.now + TICK <= now {
            let is_at_rest = |claim: &Claim| {
                claim.registered.is_some()
                    && claim.drifted.is_none()
                    && claim.replacement.is_none()
                    && class.ami.as_ref().is_none_or(|ami| *ami == claim.ami)
            };
            if self.claims.iter().all(is_at_rest) {
                self.now = now;
                return;
            }
            self.now = self.now + TICK;
            let before = self.claims.len();
            self.finish_claims(surroundings);
            if let Some(ami) = class.ami.as_ref().filter(|_| class.resolved + DETECT_TIME <= self.now) {
                for claim in &mut self.claims {
                    // A launch is retried with whatever the class selects by then.
                    if claim.boot == Boot::LaunchFails && surroundings.images.boot(ami) == Boot::Registers {
                        (claim.ami, claim.boot) = (ami.clone(), Boot::Registers);
                    }
                    claim.drifted = (claim.ami != *ami).then(|| claim.drifted.unwrap_or(self.now));
                }
                self.disrupt(ami, surroundings);
            }
            // The pool's status counts its nodes.
            self.object.resource_version += u64::from(self.claims.len() != before);
        }
    }

    fn finish_claims(&mut self, surroundings: &Surroundings) {
        let (now, spec) = (self.now, &self.spec);
        for claim in self.claims.iter_mut().filter(|claim| claim.registered.is_none()) {
            if claim.boot == Boot::Registers && claim.created + spec.boot <= now {
                (claim.registered, self.failure) = (Some(now), None);
            }
        }
        let has_timed_out = |claim: &mut Claim| match claim.boot {
            Boot::LaunchFails => claim.created + LAUNCH_TIMEOUT <= now,
            Boot::NeverRegisters => claim.created + REGISTRATION_TIMEOUT <= now,
            Boot::Registers | Boot::NoCapacity => false,
        };
        for claim in self.claims.extract_if(.., has_timed_out) {
            self.failure = Some((claim.name, claim.boot, now));
        }
        let states: Vec<_> =
            self.claims.iter().map(|it| (it.name.clone(), it.registered.is_some())).collect();
        for claim in self.claims.iter_mut().filter(|claim| claim.deleted.is_none()) {
            match states.iter().find(|(name, _)| Some(name) == claim.replacement.as_ref()) {
                Some((_, true)) => claim.deleted = Some(now),
                Some((_, false)) => {}
                None => claim.replacement = None,
            }
        }
        self.claims.retain(|claim| {
            claim.deleted.is_none_or(|at| now < at + spec.drain)
                || hold_on(claim, spec, surroundings).is_some()
        });
    }

    fn disrupt(&mut self, ami: &str, surroundings: &Surroundings) {
        if matches!(self.failure, Some((_, Boot::NoCapacity, at)) if self.now < at + CAPACITY_BACKOFF) {
            return;
        }
        let nodes = || self.claims.iter().filter(|claim| claim.registered.is_some());
        let is_disrupted =
            |it: &&Claim| it.replacement.is_some() || surroundings.not_ready.contains(&it.node);
        let allowed = self.budget(nodes().count()).saturating_sub(nodes().filter(is_disrupted).count());
        let is_candidate = |claim: &&Claim| {
            claim.drifted.is_some()
                && claim.replacement.is_none()
                && hold_on(claim, &self.spec, surroundings).is_none()
        };
        let chosen: Vec<_> = nodes().filter(is_candidate).take(allowed).map(|it| it.name.clone()).collect();
        for name in chosen {
            let new = self.new_claim(ami.to_owned(), surroundings.images.boot(ami), self.now);
            if new.boot == Boot::NoCapacity {
                // Karpenter deletes such a claim at once, and only an event tells of it.
                self.failure = Some((new.name, new.boot, self.now));
                return;
            }
            if let Some(old) = self.claims.iter_mut().find(|claim| claim.name == name) {
                old.replacement = Some(new.name.clone());
            }
            self.claims.push(new);
        }
    }

    /// The least of the budgets for drift. Of schedules, only `* * * * *` is ever active here.
    fn budget(&self, nodes: usize) -> usize {
        let applies = |budget: &&Value| {
            let reasons = budget.get("reasons").and_then(Value::as_array);
            reasons.is_none_or(|reasons| reasons.contains(&json!("Drifted")))
                && budget.get("schedule").is_none_or(|schedule| schedule == "* * * * *")
        };
        let budgets = self.object.get("/spec/disruption/budgets").as_array().into_iter().flatten();
        let amounts = budgets.filter(applies).filter_map(|budget| budget.get("nodes")?.as_str());
        amounts.map(|amount| Amount::Text(amount.to_owned()).of(nodes)).min().unwrap_or(usize::MAX)
    }

    pub fn machines(&self) -> impl Iterator<Item = Machine> {
        self.claims.iter().filter_map(|claim| {
            Some(Machine {
                pool: self.spec.name.clone(),
                name: claim.node.clone(),
                provider_id: claim.provider_id.clone(),
                labels: vec![("karpenter.sh/nodepool", self.spec.name.clone())],
                kubelet: "v1.33.2-eks-473151a".to_owned(),
                joined: claim.registered?,
                ready: true,
                turnover: if claim.replacement.is_some() { Turnover::Tainted } else { Turnover::None },
            })
        })
    }

    pub fn state(&self, class: Option<&Class>) -> Value {
        let target = class.and_then(|class| class.ami.as_ref());
        let member = |claim: &Claim| {
            let state = match (claim.deleted, claim.registered) {
                (Some(_), _) => "leaving",
                (None, Some(_)) => "serving",
                (None, None) => "starting",
            };
            json!({ "version": claim.ami, "state": state, "outdated": Some(&claim.ami) != target, "exempt": false })
        };
        let annotations = self.object.get("/metadata/annotations").as_object();
        json!({
            "spec": self.object.spec(),
            "annotations": Value::from_iter(annotations.into_iter().flat_map(|it| it.keys().cloned())),
            "launched": self.created - self.spec.size,
            "service": {
                "target": target, "desired": self.spec.size,
                "rolling": self.claims.iter().any(|claim| claim.replacement.is_some()),
                "members": Value::from_iter(self.claims.iter().map(member)),
            },
        })
    }
}

pub fn hold_on<'a>(claim: &Claim, pool: &NodePoolSpec, surroundings: &'a Surroundings) -> Option<&'a Hold> {
    surroundings.held.iter().find(|hold| hold.node == claim.node).filter(|_| pool.grace_period.is_none())
}
