//! The cloud has no such machine to give.

use super::prelude::*;

pub static CAUSES: &[Cause] = &[
    Cause {
        kind: &kinds::gcp::ZONE_STOCKOUT,
        cloud: Some(CloudName::Gcp),
        lookup: Lookup::Confirm,
        signatures: &[
            "ZONE_RESOURCE_POOL_EXHAUSTED|GCE_STOCKOUT|does not have enough resources available to fulfill",
        ],
        summary: "VMs could not be created because the zone is out of capacity.",
        detail: details::none,
        check: "Check which zones and machine type the group uses, and whether it is still creating VMs.",
        sample: "ZONE_RESOURCE_POOL_EXHAUSTED: try another zone",
        ..Cause::DEFAULT
    },
    Cause {
        kind: &FindingKind {
            id: "size-not-offered",
            family: Some(Family::Capacity),
            meaning: "The cloud does not offer this machine size in that region or zone, or not to this \
                      account.",
            remediation: "Choose another size, or another zone or region that offers it.",
            avoid: "Do not retry unchanged: this is not a passing shortage.",
        },
        applied: Applied::UsuallyNot,
        signatures: &[
            "VMSizeNotSupported … location|region",
            "SkuNotAvailable|UnsupportedAvailabilityZone|Ec2InstanceTypeDoesNotExist",
            "is not supported in your requested Availability Zone|Availability Zone is no longer supported",
            "VM size|requested size … not available|not currently available|not allowed in your subscription",
            "Machine type|accelerator type … does not exist in zone",
        ],
        wording: &[
            "instance type|machine type|VM size|SKU … not available in|unavailable in|not offered in",
            "instance type|machine type|VM size … not supported in … zone|region|location",
        ],
        summary: "The machine size is not available in that location.",
        check: "List the sizes on offer: `az vm list-skus --location LOCATION`, `gcloud compute machine-types list` \
                or `aws ec2 describe-instance-type-offerings --region LOCATION`.",
        sample: "(SkuNotAvailable) Standard_D4s_v5 cannot be had in westus.",
        ..Cause::DEFAULT
    },
    Cause {
        kind: &FindingKind {
            id: "capacity-unavailable",
            family: Some(Family::Capacity),
            meaning: "The cloud has no free machine of this kind in that zone at the moment. The image and \
                      the health check are not to blame.",
            remediation: "Keep the instances that run. Retry later, or use another size or zone, or fewer \
                          placement constraints.",
            avoid: "Do not delete or deallocate working instances: you may not get them back.",
        },
        signatures: &[
            "AllocationFailed|OverconstrainedAllocationRequest|OverconstrainedZonalAllocationRequest|\
             AksCapacityHeavyUsage",
            "InsufficientInstanceCapacity|InsufficientHostCapacity|InsufficientReservedInstanceCapacity|\
             InsufficientCapacity",
            "UnfulfillableCapacity|ReservationCapacityExceeded|SpotMaxPriceTooLow|capacity-not-available",
            "VM instance is currently unavailable in",
            "no Spot capacity available|lower than the minimum required Spot request fulfillment price",
            "do not have sufficient … capacity",
            "max price … is lower than the current spot price",
            "RESOURCE_POOL_EXHAUSTED|AKSCapacityError",
            "placeholder-cannot-be-fulfilled|cannot provision any more instances|\
             scale.up.error.out.of.resources",
            "Reservation … does not have enough resources|does not have available resources|\
             is insufficient for",
        ],
        wording: &[
            "out of capacity|not enough capacity|no capacity|capacity constraints|capacity restrictions|\
             stockout|out of stock",
            "not enough resources|not have enough resources|insufficient capacity|no available capacity|\
             not have sufficient capacity|out of host capacity",
            "capacity … is not available|is unavailable|currently unavailable",
        ],
        summary: "The cloud could not allocate the machines.",
        check: "Check which sizes, zones and placement constraints the group allows.",
        sample: "(ZonalAllocationFailed) No room for that size in zone 2.",
        ..Cause::DEFAULT
    },
];
