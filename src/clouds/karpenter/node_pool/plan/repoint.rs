//! Plans the change of a class's AMI, which makes every pool that uses the class drift.

use super::Builder;
use crate::clouds::karpenter::image::Image;
use crate::clouds::karpenter::node_pool::action::{self, Action};
use crate::clouds::karpenter::node_pool::model::{ClassState, PoolState};
use crate::clouds::karpenter::node_pool::wire::NodeClass;
use crate::clouds::karpenter::node_pool::{api, read};
use crate::clouds::{PlanError, preview};
use crate::plan::{GroupRequest, GuardId, Intent, Step, StepKind, TargetChange, TargetSpec, Undo};
use crate::text::Text;

// These are the keys of a plan's preconditions. They are stored in the journal, and must keep their spelling.
pub const TARGET_KEY: &str = "target";
const POOLS_KEY: &str = "NodePools of the class";

impl Builder<'_> {
    pub(super) async fn repoint(&mut self, request: &GroupRequest) -> Result<(), PlanError> {
        let Some(first) = self.pools.first() else { return Ok(()) };
        let (name, class_ref) = (&first.id.name, first.pool.class_ref());
        let class = match &first.class {
            ClassState::Read(class) => class,
            // The pool's capabilities refuse this.
            ClassState::Managed => return Ok(()),
            ClassState::Missing => {
                let why = format!("the class {} of {name} does not exist; create it first", class_ref.name);
                return Err(PlanError::refused(GuardId::Unsupported, why));
            }
            ClassState::Forbidden(why) => {
                return Err(PlanError::refused(
                    GuardId::Unreadable,
                    format!("the class of {name} cannot be read: {why}"),
                ));
            }
        };
        if let Some(other) = self.pools.iter().find(|other| other.pool.class_ref() != class_ref) {
            return Err(PlanError::changed(format!("{name} and {} no longer share a class", other.id.name)));
        }
        let (to, amis) = destination(request, class, self.pools)?;
        self.proposal.require(TARGET_KEY, class.selector());
        if class.image().as_ref() == Some(&to) {
            return Ok(());
        }
        check_family(class, &to)?;
        (self.selector, self.new_image) = (Some(to.to_string()), Some(amis));

        let others = self.other_pools(first).await?;
        let all = || self.pools.iter().chain(&others);
        let mut names: Vec<_> = all().map(|state| state.id.name.as_str()).collect();
        names.sort_unstable();
        self.proposal.require(POOLS_KEY, names.join(", "));
        if !others.is_empty() {
            let why = format!(
                "the class {} of {name} is also used by {}, whose nodes would be replaced too; name them all (`{}`), or \
                 give {name} a class of its own",
                class_ref.name,
                Text::list(others.iter().map(|other| &other.id.name), 6),
                names.join(" ")
            );
            self.proposal.refuse(GuardId::SharedClass, why);
            self.proposal.groups.extend(others.iter().map(read::assemble));
        }
        let action = Action::SetImage {
            context: first.id.context.clone(),
            class: class_ref.name.clone(),
            pools: all().map(|state| state.id.clone()).collect(),
            from: class.selector(),
            to: to.clone(),
        };
        let summary = format!("set the AMI of the class {} to {to}", class_ref.name);
        let change = |state: &PoolState| TargetChange {
            group: state.id.resource_id(),
            from: class.target(),
            to: to.target(),
        };
        let step = Step {
            before: Some(format!("AMI {}", class.selector()).into()),
            disrupts: all()
                .filter(|state| state.pool.pause().is_none())
                .map(|it| self.disruption(it))
                .collect(),
            target_changes: all().map(change).collect(),
            preview: preview(&self.client.reader, &action::set_image(self.cluster, class, &to)?),
            ..Step::new(StepKind::Write, &first.id.resource_id(), summary, &action)
        };
        self.proposal.steps.push(step);
        self.describe_repoint(request, class, &to);
        self.proposal.undo = match class.target() {
            Some(from) => {
                Undo::By(format!("rolltop rollback {} --to {}", names.join(" "), from.exact()).into())
            }
            None => Undo::By(format!("set amiSelectorTerms back to {}", class.selector()).into()),
        };
        Ok(())
    }

    /// Reads the pools that use the same class, and that the request does not name.
    async fn other_pools(&self, first: &PoolState) -> Result<Vec<PoolState>, PlanError> {
        let mut pools = api::pools(self.cluster).await?;
        pools.retain(|pool| {
            pool.class_ref() == first.pool.class_ref()
                && self.pools.iter().all(|it| it.id.name != pool.metadata.name)
        });
        let ids: Vec<_> = pools.iter().map(|pool| read::id_of(&first.id.context, pool)).collect();
        Ok(read::fetch_all(self.client, &ids).await?)
    }

    fn describe_repoint(&mut self, request: &GroupRequest, class: &NodeClass, to: &Image) {
        let (proposal, name) = (&mut self.proposal, &class.metadata.name);
        match class.metadata.applied_by() {
            Some(tool) => proposal.warn(format!(
                "{tool} applies the class {name}, and its next sync will undo this; change the AMI in its source too."
            )),
            None => proposal.drift.push("spec.amiSelectorTerms".into()),
        }
        if class.image().is_none() {
            proposal.warn(format!(
                "This replaces the selector {}, so the class stops following it.",
                class.selector()
            ));
        }
        match to {
            Image::Ids(ids) if ids.len() < class.status.amis.len() => proposal.warn(format!(
                "The class {name} has {} AMIs now, for different instance types, and only types that fit {to} will \
                 launch. To keep the others, give an alias or several ids.",
                class.status.amis.len()
            )),
            Image::Alias { version, .. } if version == "latest" => {
                proposal.warn("With `latest`, every new AMI release makes the nodes drift again, unasked.");
            }
            _ => {}
        }
        let is_turning = self.pools.iter().any(|state| state.has_drift() && state.pool.pause().is_none());
        if is_turning && !matches!(request.intent, Intent::Rollback(_)) {
            proposal.warn(format!(
                "Nodes are still drifting to {}. They will go to {to} instead.",
                class.selector()
            ));
        }
    }
}

/// Returns the one image that the request asks for, and the AMIs that it is known to resolve to.
fn destination(
    request: &GroupRequest,
    class: &NodeClass,
    pools: &[PoolState],
) -> Result<(Image, Vec<String>), PlanError> {
    let names = Text::list(pools.iter().map(|state| &state.id.name), 4);
    let mut specs = request.changes.iter().filter_map(|change| change.to.as_ref());
    let spec = specs.next().ok_or_else(|| PlanError::usage(format!("no AMI is given for {names}")))?;
    let parse =
        |spec: &TargetSpec| Image::parse(spec.reference(), class.image().as_ref()).map_err(PlanError::usage);
    let to = parse(spec)?;
    for other in specs {
        if parse(other)? != to {
            return Err(PlanError::usage(format!(
                "{names} share the class {}, so they cannot go to both {to} and {}; name one AMI for all of them",
                class.metadata.name,
                other.reference()
            )));
        }
    }
    let amis = match (&to, spec) {
        (Image::Ids(ids), _) => ids.clone(),
        (_, TargetSpec::Remembered { target, .. }) => {
            target.variant.iter().flat_map(|ids| ids.split(',')).map(str::to_owned).collect()
        }
        (_, TargetSpec::Named(_)) => Vec::new(),
    };
    Ok((to, amis))
}

/// The family decides the format of the user data, so another one would keep new nodes from joining.
fn check_family(class: &NodeClass, to: &Image) -> Result<(), PlanError> {
    let current = class.image().and_then(|image| image.ami_family()).or(class.ami_family());
    match current.zip(to.ami_family()) {
        Some((current, wanted)) if current != wanted && current != "Custom" => {
            let why = format!(
                "the class {} has the AMI family {current}, which rolltop does not change, and {to} is {wanted}; edit the \
                 class and its user data instead",
                class.metadata.name
            );
            Err(PlanError::refused(GuardId::Unsupported, why))
        }
        _ => Ok(()),
    }
}
