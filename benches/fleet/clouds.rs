//! Serves a fleet from one or more simulators, and writes the config that watches all of it.

use toml::{Table, Value};

use crate::Result;
use crate::fleet::Change;
use crate::proxy::Proxy;
use crate::simulator::Simulator;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Network {
    /// Plain HTTP on loopback.
    Instant,
    /// Through the [`Proxy`].
    Distant,
}

pub struct Clouds {
    /// Consoles run in this one's home.
    main: Simulator,
    others: Vec<Simulator>,
    pub proxy: Proxy,
    /// Every simulator's sources, as it wrote them.
    sources: Vec<Table>,
}

impl Clouds {
    pub fn start(scenarios: &[String], network: Network) -> Result<Self> {
        let (mut simulators, mut sources) = (Vec::new(), Vec::<Table>::new());
        for scenario in scenarios {
            let simulator = Simulator::start(scenario)?;
            simulator.lower_priority()?;
            let mut config: Table = std::fs::read_to_string(simulator.path("config.toml"))?.parse()?;
            sources.extend(config.remove("source").ok_or("no sources")?.try_into::<Vec<Table>>()?);
            simulators.push(simulator);
        }
        let mut simulators = simulators.into_iter();
        let main = simulators.next().ok_or("no scenario")?;
        let clouds = Self { main, others: simulators.collect(), proxy: Proxy::start()?, sources };
        clouds.connect(network)?;
        Ok(clouds)
    }

    pub fn main(&self) -> &Simulator {
        &self.main
    }

    /// Rewrites the config, for the consoles that start from now on.
    pub fn connect(&self, network: Network) -> Result<()> {
        let (mut sources, ca_file) = (self.sources.clone(), self.main.path("ca.pem"));
        std::fs::write(&ca_file, &self.proxy.authority)?;
        for source in sources.iter_mut().filter(|_| network == Network::Distant) {
            let text = |key| source.get(key).and_then(Value::as_str).ok_or(format!("a source has no {key}"));
            let endpoint = self.proxy.serve(text("cloud")?, text("endpoint")?)?;
            source.insert("endpoint".into(), endpoint.into());
            source.insert("ca_file".into(), ca_file.to_string_lossy().as_ref().into());
        }
        let config = Table::from_iter([("source".to_owned(), sources.into())]);
        Ok(std::fs::write(self.main.path("config.toml"), config.to_string())?)
    }

    /// One of the simulators' counters, summed.
    pub fn count(&self, counter: &str) -> Result<u64> {
        std::iter::once(&self.main).chain(&self.others).map(|simulator| simulator.count(counter)).sum()
    }

    /// A change to Kubernetes is for whichever simulator has its cluster, and every other change is for the first.
    pub fn apply(&self, (cloud, change): &Change) -> Result<()> {
        if *cloud != "kubernetes" {
            return self.main.mutate(cloud, change);
        }
        let is_applied = self.others.iter().any(|simulator| simulator.mutate(cloud, change).is_ok());
        if is_applied { Ok(()) } else { Err(format!("no simulator accepts {change}").into()) }
    }
}
