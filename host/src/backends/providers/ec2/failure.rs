//! What EC2's errors mean for the manager.

use serde::Deserialize;

use super::query::Action;
use crate::model::contract::{CallError, ErrorKind, Millis};

/// EC2 does not say how long. The manager backs off further if it happens again.
const THROTTLE_DELAY: Millis = 1000;
const THROTTLED: &[&str] = &[
    "RequestLimitExceeded",
    "RequestResourceCountExceeded",
    "Throttling",
    "ThrottlingException",
    "EC2ThrottledException",
];
const NO_CAPACITY: &[&str] = &[
    "InsufficientInstanceCapacity",
    "InsufficientCapacity",
    "InsufficientHostCapacity",
    "InsufficientVolumeCapacity",
    "InsufficientFreeAddressesInSubnet",
    "UnfulfillableCapacity",
    "SpotMaxPriceTooLow",
    "VolumeTypeNotAvailableInZone",
    // A new account, or its first use of a region, is cleared within minutes or hours.
    "PendingVerification",
    // The type is not offered in this subnet's zone, and the next token may choose another.
    "Unsupported",
];
const OVER_QUOTA: &[&str] = &[
    "InstanceLimitExceeded",
    "VcpuLimitExceeded",
    "MaxSpotInstanceCountExceeded",
    "VolumeLimitExceeded",
    "NetworkInterfaceLimitExceeded",
    "MaxIOPSLimitExceeded",
    "ResourceCountExceeded",
];
const EXPIRED: &[&str] = &["ExpiredToken", "RequestExpired"];
const UNAUTHENTICATED: &[&str] = &["AuthFailure", "InvalidClientTokenId", "SignatureDoesNotMatch"];
const FORBIDDEN: &[&str] = &["UnauthorizedOperation", "AccessDenied"];
const TOKEN_USED: &[&str] = &["IdempotentParameterMismatch", "IdempotentInstanceTerminated"];

/// Other refusals that no repeat will change, by how their codes begin.
const REFUSED: &[&str] = &[
    "Invalid",
    "Missing",
    "Unknown",
    "Unsupported",
    "OptInRequired",
    "ValidationError",
    "AuthFailure.",
    "Blocked",
    "OperationNotPermitted",
    "VPC",
    "Tag",
];

/// A request that did not succeed.
#[derive(Debug)]
pub struct Failure {
    /// AWS's name for the error. Empty if AWS gave none.
    code: String,
    pub error: CallError,
}

impl From<CallError> for Failure {
    fn from(error: CallError) -> Self {
        Self { code: String::new(), error }
    }
}

impl From<Failure> for CallError {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

/// EC2 wraps its errors in `Errors`, and STS and SQS do not.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Reply {
    errors: Option<Box<Reply>>,
    #[serde(default)]
    error: Vec<Detail>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Detail {
    code: String,
    #[serde(default)]
    message: String,
}

impl Failure {
    pub fn of_reply(action: Action, status: u16, body: &str) -> Self {
        let details =
            quick_xml::de::from_str(body).map(|reply: Reply| reply.errors.map_or(reply.error, |all| all.error));
        let Some(Detail { code, message }) = details.unwrap_or_default().into_iter().next() else {
            return CallError::unknown(format!("{action:?} got HTTP status {status}, with no error from AWS")).into();
        };
        let is = |codes: &[&str]| codes.contains(&code.as_str());
        let (kind, advice) = match () {
            () if is(THROTTLED) => (ErrorKind::Throttled, ""),
            () if is(NO_CAPACITY) => (ErrorKind::NoCapacity, ""),
            () if is(OVER_QUOTA) => {
                (ErrorKind::NoCapacity, "; raise the quota in Service Quotas, or lower max_instances")
            }
            () if is(EXPIRED) => (ErrorKind::Unknown, "; renew the AWS credentials, and check this machine's clock"),
            () if is(UNAUTHENTICATED) => (ErrorKind::Fatal, "; check the AWS credentials and this machine's clock"),
            () if is(FORBIDDEN) => (ErrorKind::Fatal, "; allow it in the IAM policy of Berth's credentials"),
            () if status < 500 && REFUSED.iter().any(|start| code.starts_with(start)) => (ErrorKind::Fatal, ""),
            () => (ErrorKind::Unknown, ""),
        };
        // A signature error goes on to quote the request, session token and all. An encoded one is of no use here.
        let message = message.lines().next().unwrap_or_default();
        let message = message.split(" Encoded authorization").next().unwrap_or_default().trim_end_matches('.');
        let message = format!("{action:?} failed with {code}: {message}{advice}");
        let error = match kind {
            ErrorKind::Throttled => CallError::throttled(message, THROTTLE_DELAY),
            kind => CallError::new(kind, message),
        };
        Self { code, error }
    }

    pub fn is_credential_error(&self) -> bool {
        EXPIRED.iter().chain(UNAUTHENTICATED).any(|code| *code == self.code)
    }

    /// An earlier call with this token launched something.
    pub fn is_token_reused(&self) -> bool {
        TOKEN_USED.contains(&self.code.as_str())
    }

    /// One instance of a batch may have spoiled it for the others.
    pub fn is_instance_error(&self) -> bool {
        self.is_not_found() || matches!(self.code.as_str(), "OperationNotPermitted" | "UnauthorizedOperation")
    }

    pub fn is(&self, code: &str) -> bool {
        self.code == code
    }

    pub fn is_not_found(&self) -> bool {
        self.code == "InvalidInstanceID.NotFound"
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::refusal;
    use super::*;

    #[test]
    fn only_a_known_refusal_says_that_nothing_was_launched() {
        for (status, code, kind) in [
            (503, "RequestLimitExceeded", ErrorKind::Throttled),
            (500, "InsufficientInstanceCapacity", ErrorKind::NoCapacity),
            (400, "VcpuLimitExceeded", ErrorKind::NoCapacity),
            (400, "Unsupported", ErrorKind::NoCapacity),
            (400, "UnsupportedOperation", ErrorKind::Fatal),
            (400, "InvalidAMIID.NotFound", ErrorKind::Fatal),
            (400, "PendingVerification", ErrorKind::NoCapacity),
            (400, "ResourceCountExceeded", ErrorKind::NoCapacity),
            (400, "VolumeTypeNotAvailableInZone", ErrorKind::NoCapacity),
            (400, "MaxIOPSLimitExceeded", ErrorKind::NoCapacity),
            (400, "ValidationError", ErrorKind::Fatal),
            (503, "EC2ThrottledException", ErrorKind::Throttled),
            (403, "AuthFailure.ServiceLinkedRoleCreationNotPermitted", ErrorKind::Fatal),
            (403, "UnauthorizedOperation", ErrorKind::Fatal),
            (400, "RequestExpired", ErrorKind::Unknown),
            (400, "IdempotentParameterMismatch", ErrorKind::Unknown),
            (400, "SomethingNew", ErrorKind::Unknown),
            (500, "InternalError", ErrorKind::Unknown),
            (500, "InvalidState", ErrorKind::Unknown),
            (503, "Unavailable", ErrorKind::Unknown),
        ] {
            let error = Failure::of_reply(Action::RunInstances, status, &refusal(status, code).1).error;
            assert_eq!(error.kind, kind, "{code}");
            assert!(error.message.contains(code), "{}", error.message);
        }
        for body in ["", "<html>Too many requests</html>", "<Response><Errors>"] {
            assert_eq!(Failure::of_reply(Action::RunInstances, 429, body).error.kind, ErrorKind::Unknown);
        }
    }

    #[test]
    fn a_quoted_request_is_left_out_of_the_message() {
        let body = "<ErrorResponse><Error><Code>SignatureDoesNotMatch</Code><Message>It differs.\n\n\
                    x-amz-security-token:SECRET</Message></Error></ErrorResponse>";
        let failure = Failure::of_reply(Action::GetCallerIdentity, 403, body);
        assert!(failure.is_credential_error() && failure.error.message.contains("It differs; check"), "{failure:?}");
        assert!(!failure.error.message.contains("SECRET"));
    }

    #[test]
    fn fuzz_errors() {
        let seed = "<Response><Errors><Error>\n<Code>InvalidAMIID.NotFound</Code>\n<Message>No.\nSECRET</Message>\n</Error></Errors></Response>";
        crate::util::fuzz::fuzz(&[seed], |text| {
            let failure = Failure::of_reply(Action::RunInstances, 400, text);
            // Any other kind would say that nothing was launched.
            assert!(!failure.code.is_empty() || failure.error.kind == ErrorKind::Unknown);
            !failure.code.is_empty()
        });
    }
}
