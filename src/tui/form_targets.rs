//! The images or templates in a plan's form: one for all groups, and one for each.

use std::sync::Arc;

use tui_input::Input;

use super::form::non_empty;
use super::form_field::FormField;
use crate::engine::{PlanRequest, Selector};
use crate::fleet::{Group, RowKey, distinct_names};
use crate::text::Text;

#[derive(Clone, Debug, Default)]
pub struct FormTargets {
    /// It applies to every group that has none of its own.
    pub shared: Input,
    /// In the order of the request.
    pub groups: Vec<GroupTarget>,
}

#[derive(Clone, Debug)]
pub struct GroupTarget {
    pub key: RowKey,
    pub name: Text,
    /// The group as the table last showed it. It is `None` for a resource that has no row.
    pub group: Option<Arc<Group>>,
    pub input: Input,
}

impl FormTargets {
    pub fn new(request: &PlanRequest, find: impl Fn(&RowKey) -> Option<Arc<Group>>) -> Self {
        let target = |selector: &Selector| {
            let (key, group) = match selector {
                Selector::Group(source, group) => {
                    (RowKey { source: source.clone(), id: group.id.clone() }, Some(Arc::clone(group)))
                }
                Selector::Id(key) => (key.clone(), find(key)),
                _ => return None,
            };
            let name = key.id.as_str().rsplit('/').next().unwrap_or_default().into();
            Some(GroupTarget { key, name, group, input: Input::default() })
        };
        // A row is matched to its group by position, so there are either rows for all groups or none.
        let groups: Option<Vec<_>> = request.groups.iter().map(|it| target(&it.selector)).collect();
        let mut groups = groups.unwrap_or_default();
        let known: Vec<_> =
            groups.iter().filter_map(|it| Some((&it.key.source, it.group.as_deref()?))).collect();
        let names = distinct_names(&known);
        for (target, name) in groups.iter_mut().filter(|it| it.group.is_some()).zip(names) {
            target.name = name;
        }
        Self { shared: Input::default(), groups }
    }

    pub fn is_per_group(&self) -> bool {
        self.groups.len() > 1
    }

    pub fn has_shared(&self) -> bool {
        non_empty(&self.shared).is_some()
    }

    pub fn fields(&self) -> impl Iterator<Item = FormField> {
        let rows = if self.is_per_group() { self.groups.len() } else { 0 };
        std::iter::once(FormField::Target).chain((0..rows).map(FormField::GroupTarget))
    }

    /// What the group at this position is to be given.
    pub fn reference(&self, position: usize) -> Option<&str> {
        self.groups.get(position).and_then(|it| non_empty(&it.input)).or(non_empty(&self.shared))
    }

    /// The field in which to type the next missing image. Groups of different kinds cannot share one.
    pub fn first_missing(&self) -> Option<FormField> {
        let position = (0..self.groups.len().max(1)).find(|&position| self.reference(position).is_none())?;
        let mut kinds = self.groups.iter().map(|it| it.group.as_ref().map(|group| group.kind));
        let is_one_kind = kinds.next().is_none_or(|first| kinds.all(|kind| kind == first));
        let is_blank = self.groups.iter().all(|it| non_empty(&it.input).is_none());
        Some(if is_one_kind && is_blank { FormField::Target } else { FormField::GroupTarget(position) })
    }

    /// The one group that a field is for. Another group's choices would be the wrong images.
    pub fn group_of(&self, field: FormField) -> Option<&GroupTarget> {
        match field {
            FormField::Target if !self.is_per_group() => self.groups.first(),
            FormField::GroupTarget(position) => self.groups.get(position),
            _ => None,
        }
    }

    /// The field of the group that a message is about.
    pub fn field_named_in(&self, message: &str) -> FormField {
        let is_named = |it: &GroupTarget| {
            let name = it.group.as_ref().map_or(&it.name, |group| &group.name);
            non_empty(&it.input).is_none() && message.split([' ', ':']).any(|word| *name == word)
        };
        let position = self.groups.iter().position(is_named).filter(|_| self.is_per_group());
        position.map_or(FormField::Target, FormField::GroupTarget)
    }
}
