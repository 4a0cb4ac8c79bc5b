//! Values that the cloud or the deploy tool refuses.

use super::prelude::*;

const CHECK_FIELD: &str =
    "Find the field that the message names, and compare it with the values that the API allows.";

const CHECK_POLICY: &str = "Check the group's number of zones, its size and its replacement method.";

pub static CAUSES: &[Cause] = &[
    Cause {
        kind: &kinds::azure::NO_HEALTH_SIGNAL,
        cloud: Some(CloudName::Azure),
        applied: Applied::No,
        lookup: Lookup::Confirm,
        signatures: &["health probe or health extension was not provided"],
        summary: "Azure refused the update because it would have left a Rolling set with no health probe or \
                  extension.",
        detail: details::none,
        check: "Check whether the set has a probe or health extension, and whether the request left it out.",
        sample: "BadRequest: a health probe or health extension was not provided.",
        ..Cause::DEFAULT
    },
    Cause {
        kind: &kinds::gcp::POLICY_REJECTED,
        cloud: Some(CloudName::Gcp),
        applied: Applied::No,
        lookup: Lookup::Confirm,
        signatures: &["either 0 or at least equal to the number of zones"],
        summary: "A regional group's fixed maxSurge and maxUnavailable must be 0, or at least its number of \
                  zones.",
        detail: details::none,
        check: CHECK_POLICY,
        sample: "maxUnavailable has to be either 0 or at least equal to the number of zones",
        ..Cause::DEFAULT
    },
    Cause {
        kind: &kinds::gcp::POLICY_REJECTED,
        cloud: Some(CloudName::Gcp),
        applied: Applied::No,
        lookup: Lookup::Confirm,
        signatures: &["maxSurge must be equal to 0 when replacement method"],
        summary: "With the replacement method RECREATE, maxSurge must be 0.",
        detail: details::none,
        check: CHECK_POLICY,
        sample: "maxSurge must be equal to 0 when replacement method is RECREATE",
        ..Cause::DEFAULT
    },
    Cause {
        kind: &kinds::gcp::POLICY_REJECTED,
        cloud: Some(CloudName::Gcp),
        applied: Applied::No,
        lookup: Lookup::Confirm,
        signatures: &["Percent updatePolicy + at least 10"],
        summary: "A percentage for maxSurge or maxUnavailable needs at least 10 VMs.",
        detail: details::none,
        check: CHECK_POLICY,
        sample: "Percent updatePolicy.maxSurge needs a size of at least 10",
        ..Cause::DEFAULT
    },
    Cause {
        kind: &FindingKind {
            id: "setting-immutable",
            family: Some(Family::InvalidSetting),
            meaning: "This setting cannot be changed on an existing resource. A request that leaves it out \
                      can count as changing it.",
            remediation: "Send the present value, or create a new group with the new value and move the \
                          workload to it.",
            avoid: "Do not let the deploy tool replace a serving group unless it creates the new one first.",
        },
        applied: Applied::UsuallyNot,
        signatures: &["PropertyChangeNotAllowed|field is immutable", "Changing property … is not allowed"],
        wording: &["cannot be changed|may not be changed|cannot be modified|can't be changed|is immutable"],
        summary: "The request changes a setting that cannot be changed.",
        check: "Compare that setting in the request with its present value.",
        sample: "(PropertyChangeNotAllowed) vmSize is fixed.",
        ..Cause::DEFAULT
    },
    Cause {
        kind: &FindingKind {
            id: "feature-not-enabled",
            family: Some(Family::InvalidSetting),
            meaning: "The request uses a feature that is not turned on for this account or subscription.",
            remediation: "Register the feature and apply again, or remove the setting that needs it.",
            avoid: "Do not retry until the registration has completed.",
        },
        applied: Applied::UsuallyNot,
        signatures: &[
            "feature is not enabled|PreviewFeatureNotRegistered|SubscriptionNotRegisteredForFeature|\
             FeatureNotRegistered",
            "SubscriptionNotEnabledEncryptionAtHost|operation is not available in your account",
        ],
        summary: "The request needs a feature that is not enabled.",
        check: "Check the feature's registration, for example with `az feature list`.",
        sample: "The feature is not enabled for this subscription.",
        ..Cause::DEFAULT
    },
    Cause {
        kind: &kinds::general::INVALID_SETTING,
        applied: Applied::UsuallyNot,
        signatures: &[
            "cannot be combined with|mutually exclusive|\
             failed to satisfy constraint",
            "InvalidRequestFormat|InvalidRequestContent|LinkedInvalidPropertyId|MissingRequiredParameter",
            "Unsupported argument|Unsupported block type|Unsupported attribute|Missing required argument",
            "Conflicting configuration arguments|Invalid combination of arguments|Invalid value for variable",
            "Parameter validation failed|Property validation failure|Model validation failed",
            "KubernetesLabelInvalid|Ec2SubnetListTooLong",
            "Required parameter|Required field … is missing|not specified",
            "Could not find member|cannot unmarshal|UnmarshalError|Template format error|\
             Reference to undeclared",
            "NoRegisteredProviderFound|InvalidApiVersionParameter|\
             VMCannotFitEphemeralOSDisk",
            "Error: Cycle:|required field is not set|set provider-level|expected the segment|\
             ID was missing the",
            "You cannot specify|Code InvalidTemplate Message",
            "Couldn't find … Available options",
            "not in the MIME multipart format",
            "At least one of … must be specified",
        ],
        summary: "A setting was refused.",
        check: CHECK_FIELD,
        sample: "InvalidParameterCombination: these two settings cannot be combined with each other",
        ..Cause::DEFAULT
    },
    Cause {
        kind: &kinds::general::INVALID_SETTING,
        rank: Rank::Refusal,
        applied: Applied::UsuallyNot,
        signatures: &[
            "ValidationError|ValidationException|InvalidParameter|InvalidRequest + must|is required|\
             invalid|not valid|cannot be|can't be|not supported",
            "InvalidParameterCombination",
            "MissingParameter|InvalidQueryParameter|InvalidBlockDeviceMapping|InvalidUserData|\
             Ec2LaunchTemplateInvalidConfiguration",
            "Invalid value for field|INVALID_FIELD_VALUE|Request contains an invalid argument|INVALID_USAGE",
            "unrecognized arguments|the following arguments are required|Invalid choice",
            "The requested configuration is currently not supported|is not eligible for Free Tier",
            "AvailabilityZoneNotSupported|ConflictingUserInput|StorageAccountTypeNotSupported|VHDSizeInvalid",
        ],
        summary: "A setting was refused.",
        check: CHECK_FIELD,
        sample: "InvalidParameter: capacity must be 1000 or less",
        ..Cause::DEFAULT
    },
    Cause {
        kind: &kinds::general::INVALID_SETTING,
        rank: Rank::Refusal,
        certainty: Certainty::Likely,
        applied: Applied::UsuallyNot,
        signatures: &[
            "ValidationError|ValidationException|InvalidParameter|InvalidRequestException|\
             InvalidFleetConfiguration",
            "Launching EC2 instance failed + invalid|must be|not supported|cannot be used",
            "INVALID_ARGUMENT|valid fully-formed launch template",
        ],
        summary: "A setting was refused.",
        check: CHECK_FIELD,
        sample: "ValidationError: MinSize is above MaxSize",
        ..Cause::DEFAULT
    },
    Cause {
        kind: &kinds::general::INVALID_SETTING,
        rank: Rank::Fallback,
        certainty: Certainty::Likely,
        applied: Applied::UsuallyNot,
        signatures: &[
            "invalid|not valid|not a valid|malformed|unsupported|not supported|does not support|\
             doesn't support|only supported",
            "must be|must not|must have|must contain|must define|must specify|must provide|must match|\
             must set|must use|must start",
            "must include|must belong|must also|has to be|needs to be|should be|can only|\
             may only|only allowed|may not be",
            "is required|are required|missing required|requires that|Either provide|\
             Please specify|Please provide",
            "is not allowed|are not allowed|not allowed for|not allowed in|\
             cannot be set|cannot be used|cannot be specified|cannot be enabled|cannot be disabled",
            "cannot be empty|cannot be null|can't be null|cannot be false|cannot be true|\
             cannot be greater|cannot be less|cannot be more",
            "cannot use|cannot set|can't set|can't use|cannot specify|cannot enable|cannot disable|\
             cannot have|cannot exceed",
            "conflicts with|exactly one of|only one of|out of range|name is too long|value is too long",
            "unknown field|unknown flag|unknown parameter|unexpected argument|unexpected keyword|\
             Incorrect attribute value type",
            "expected … to be one of|to be in the range|to be at least|to be at most",
            "do not support|only supports|supported only|not compatible|incompatible with|\
             not in the range",
            "cannot change|cannot reference|cannot contain",
            "Cannot create|Cannot update|Cannot scale … is disabled|is not enabled|autoscaler enabled",
            "don't support|isn't supported|isn't allowed|isn't valid|can't be used|can't be specified|\
             can't be greater|can't be less",
        ],
        summary: "A setting was refused.",
        check: CHECK_FIELD,
        sample: "BadRequest: a system pool must have at least one node",
        ..Cause::DEFAULT
    },
];
