//! An Auto Scaling group: its instances, and how it keeps their number.

use serde_json::{Value, json};

use super::fleet::GroupSpec;
use super::refresh::Refresh;
use super::template::{Launch, Mixed, Template, Templates};
use super::{digits, uuid};
use crate::sim::clock::{Moment, Span};

const TICK: Span = Span::seconds(1);
const LAUNCH_RETRY: Span = Span::seconds(60);
const ACTIVITIES_KEPT: usize = 200;
const LONG_AGO: Span = Span::seconds(3 * 86_400);

pub struct Instance {
    pub id: String,
    pub serial: u32,
    pub template: String,
    pub version: u32,
    pub kind: String,
    pub launched: Moment,
    pub bad: bool,
    pub protected: bool,
    pub standby: bool,
    /// Goes once its replacement is ready, and does not count towards the group's size meanwhile.
    pub doomed: bool,
}

pub struct Activity {
    pub id: String,
    pub at: Moment,
    pub description: String,
    pub failure: Option<String>,
}

pub struct Group {
    pub spec: GroupSpec,
    pub launch: Launch,
    pub instances: Vec<Instance>,
    /// Oldest first, like the activities.
    pub refreshes: Vec<Refresh>,
    pub activities: Vec<Activity>,
    /// How far its time has been played.
    pub now: Moment,
    /// Instances launched since the scenario's own.
    pub launched: u32,
    serial: u32,
    retry_at: Option<Moment>,
}

impl Group {
    pub fn new(spec: GroupSpec, template: &Template) -> Result<Self, String> {
        let missing = |version: &str| format!("{}: its template has no version {version}", spec.name);
        let running = spec.running.map_or(spec.version.clone(), |number| number.to_string());
        template.resolve(&spec.version).ok_or_else(|| missing(&spec.version))?;
        let version = template.resolve(&running).ok_or_else(|| missing(&running))?;
        let weight = spec.weight.map(|weight| weight.to_string());
        let mixed = (!spec.mixed.is_empty()).then(|| Mixed {
            overrides: spec
                .mixed
                .iter()
                .map(|kind| json!({ "InstanceType": kind, "WeightedCapacity": weight }))
                .collect::<Value>(),
            distribution: json!({
                "OnDemandBaseCapacity": "1", "OnDemandPercentageAboveBaseCapacity": "25",
                "SpotAllocationStrategy": "price-capacity-optimized",
            }),
        });
        let launch = Launch { template: template.id.clone(), version: spec.version.clone(), mixed };
        let mut group = Self {
            launch: launch.clone(),
            instances: Vec::new(),
            refreshes: Vec::new(),
            activities: Vec::new(),
            now: Moment::START - LONG_AGO,
            launched: 0,
            serial: 0,
            retry_at: None,
            spec,
        };
        (0..group.spec.size + group.spec.standby)
            .for_each(|_| group.add_instance(&launch, template, version));
        group.instances.iter_mut().take(group.spec.protected).for_each(|it| it.protected = true);
        group.instances.iter_mut().skip(group.spec.size as usize).for_each(|it| it.standby = true);
        Ok(group)
    }

    pub fn is_suspended(&self, process: &str) -> bool {
        self.spec.suspended.iter().any(|each| each == process)
    }

    pub fn is_booted(&self, instance: &Instance) -> bool {
        instance.launched + self.spec.boot <= self.now
    }

    /// Invented: a real group would go on replacing an unhealthy instance with another like it.
    pub fn is_unhealthy(&self, instance: &Instance) -> bool {
        instance.bad && self.spec.load_balanced && self.is_booted(instance)
    }

    pub fn counted(&self) -> u32 {
        self.instances.iter().filter(|it| !it.doomed && !it.standby).count() as u32
    }

    pub fn advance(&mut self, now: Moment, templates: &Templates) {
        while self.now + TICK <= now {
            if self.active().is_none() && self.counted() == self.spec.size {
                self.now = now;
                return;
            }
            self.now = self.now + TICK;
            self.step_refresh(templates);
            self.keep_size(templates);
        }
    }

    fn keep_size(&mut self, templates: &Templates) {
        while self.counted() > self.spec.size {
            let candidates = self.instances.iter().filter(|it| !it.doomed && !it.standby && !it.protected);
            let Some(first) = candidates.min_by_key(|it| (!it.bad, it.serial)) else { break };
            self.terminate(&first.id.clone());
        }
        // A refresh's desired configuration is launched before the group itself has it.
        let launch = self.active().and_then(Refresh::heading_for).unwrap_or(&self.launch).clone();
        while self.counted() < self.spec.size
            && !self.is_suspended("Launch")
            && self.retry_at <= Some(self.now)
        {
            let usable = templates.get(&launch.template).zip(launch.number(templates));
            match usable.filter(|(template, version)| !template.unlaunchable.contains(version)) {
                Some((template, version)) => {
                    self.add_instance(&launch, template, version);
                    self.launched += 1;
                    let id = self.instances.last().map_or("", |it| &it.id);
                    self.record(format!("Launching a new EC2 instance: {id}"), None);
                }
                None => {
                    // Invented: which failure it is.
                    let why = "The image id does not exist. Launching EC2 instance failed.";
                    self.record(
                        format!("Launching a new EC2 instance.  Status Reason: {why}"),
                        Some(why.into()),
                    );
                    self.retry_at = Some(self.now + LAUNCH_RETRY);
                }
            }
        }
    }

    /// Something changed, so a launch that failed may work now.
    pub fn retry_launches(&mut self) {
        self.retry_at = None;
    }

    fn add_instance(&mut self, launch: &Launch, template: &Template, version: u32) {
        let kind =
            launch.instance_types().into_iter().cycle().nth(self.serial as usize % 60).unwrap_or_default();
        self.serial += 1;
        self.instances.push(Instance {
            id: format!("i-0{}", digits(&self.seed(self.serial), 16)),
            serial: self.serial,
            template: template.id.clone(),
            version,
            kind: kind.to_owned(),
            launched: self.now,
            bad: template.bad.contains(&version),
            protected: false,
            standby: false,
            doomed: false,
        });
    }

    pub fn terminate(&mut self, id: &str) {
        self.instances.retain(|instance| instance.id != id);
        self.record(format!("Terminating EC2 instance: {id}"), None);
    }

    fn record(&mut self, description: String, failure: Option<String>) {
        let id = uuid(&self.seed(format!("{:?} {description}", self.now)));
        self.activities.push(Activity { id, at: self.now, description, failure });
        self.activities.drain(..self.activities.len().saturating_sub(ACTIVITIES_KEPT));
    }

    pub fn seed(&self, of: impl std::fmt::Display) -> String {
        format!("{} {} {of}", self.spec.region, self.spec.name)
    }
}
