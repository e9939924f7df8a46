"""moto on a loopback port, with signature checks on, and with keys and a role to test with.

It prints one JSON line that describes them.
"""

import json
import logging
import threading

import boto3
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils
from moto import settings
from moto.kms.responses import KmsResponse
from moto.kms.utils import ECDSAPrivateKey
from moto.server import ThreadedMotoServer

# moto ignores MessageType and always hashes the message, where KMS signs a DIGEST as it is.
request = threading.local()
handle_sign, sign_raw = KmsResponse.sign, ECDSAPrivateKey.sign


def handle(self):
    request.is_digest = self._get_param("MessageType") == "DIGEST"
    return handle_sign(self)


def sign(self, message, algorithm):
    if not request.is_digest:
        return sign_raw(self, message, algorithm)
    return self.private_key.sign(message, ec.ECDSA(utils.Prehashed(hashes.SHA256())))


KmsResponse.sign, ECDSAPrivateKey.sign = handle, sign

logging.getLogger("werkzeug").setLevel(logging.ERROR)
server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
server.start()
url = "http://127.0.0.1:%d" % server.get_host_and_port()[1]
kms, iam, sts = (boto3.client(name, "eu-west-1", endpoint_url=url) for name in ("kms", "iam", "sts"))


def policy(**statement):
    return json.dumps({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", **statement}]})


def create_key(spec):
    return kms.create_key(KeySpec=spec, KeyUsage="SIGN_VERIFY")["KeyMetadata"]["Arn"]


def create_user(name, actions):
    iam.create_user(UserName=name)
    allowed = policy(Action=actions, Resource="*")
    iam.put_user_policy(UserName=name, PolicyName="kms", PolicyDocument=allowed)
    return iam.create_access_key(UserName=name)["AccessKey"]


NEEDED = ["kms:GetPublicKey", "kms:Sign"]
key, other, disabled = (create_key("ECC_SECG_P256K1") for _ in range(3))
kms.create_alias(AliasName="alias/gas", TargetKeyId=key)
kms.disable_key(KeyId=disabled)
trust = policy(Action="sts:AssumeRole", Principal={"AWS": "*"})
role = iam.create_role(RoleName="gas", AssumeRolePolicyDocument=trust)["Role"]["Arn"]
iam.put_role_policy(
    RoleName="gas", PolicyName="kms", PolicyDocument=policy(Action=NEEDED, Resource="*")
)
world = {
    "url": url,
    "key": key,
    "point": "0x" + kms.get_public_key(KeyId=key)["PublicKey"][-65:].hex(),
    "other": other,
    "disabled": disabled,
    "p256": create_key("ECC_NIST_P256"),
    "user": create_user("keeper", NEEDED),
    "stranger": create_user("stranger", ["kms:ListKeys"]),
    "sessions": [sts.assume_role(RoleArn=role, RoleSessionName=n)["Credentials"] for n in ("aa", "bb")],
}
settings.INITIAL_NO_AUTH_ACTION_COUNT = 0
print(json.dumps(world, default=str), flush=True)
threading.Event().wait()
