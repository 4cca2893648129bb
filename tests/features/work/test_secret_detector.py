import sysconfig
from pathlib import Path

import pytest

from tray_app.features.saving.secret_detector import adds_secret, has_secret_name

# Made up, and put together here so that no scanner takes this file for a leak.
RANDOM = "q7Zr2Lk9Xw4Tb8Nc1Vd6Hm3Js5Yp0FgA" * 3
SECRETS = [
    f"client = OpenAI('sk-{RANDOM[:32].lower()}')",
    f"sk-ant-api03-{RANDOM}",
    f"ghp_{RANDOM[:36]}",
    f"github_pat_{RANDOM}",
    f"glpat-{RANDOM[:20]}",
    f"xoxb-1234567890-{RANDOM[:24]}",
    f"https://hooks.slack.com/services/T0AB/B0CD/{RANDOM[:24]}",
    f"sk_live_{RANDOM[:24]}",
    f"//registry.npmjs.org/:_authToken=npm_{RANDOM[:36]}",
    f"hf_{RANDOM[:34]}",
    f"AKIA{RANDOM[:16].upper()}",
    f"AIza{RANDOM[:35]}",
    f"LTAI{RANDOM[:20]}",
    f"AKID{RANDOM[:32]}",
    f"SG.{RANDOM[:22]}.{RANDOM[:43]}",
    f"AccountName=a;AccountKey={RANDOM[:86]}==",
    f"eyJ{RANDOM[:20]}.eyJ{RANDOM[:20]}.{RANDOM[:43]}",
    f"-----BEGIN OPENSSH PRIVATE KEY-----\n{RANDOM[:70]}\n",
    f'{{"private_key": "-----BEGIN PRIVATE KEY-----\\n{RANDOM[:64]}\\n"}}',
    f"curl -H 'Authorization: Bearer {RANDOM[:30]}'",
    "DATABASE_URL = 'postgres://app:correcthorse@db.internal/app'",
    "redis://:s3cr3t@cache:6379",
    "password = 'hunter2'",
    "DB_PASSWORD=Tr0ub4dor&3\r\n",
    f'{{"apiKey": "{RANDOM[:20]}"}}',
    f"aws_secret_access_key = {RANDOM[:40]}",
    "数据库密码：Abc123456，请勿外传",
    "密码是 Zx81kLmq2",
    f'API_KEY: str = "{RANDOM[:20]}"',
    f'os.environ["API_KEY"] = "{RANDOM[:20]}"',
    'getenv("DB_PASSWORD", "Zx81kLmq2")',
    "Server=db;User Id=sa;Password=Zx81kLmq2;",
    "password: Zx81$kLmq2",
    "password: Zx81.kLmq2",
    "password: abc123",
    f"api_key: {RANDOM[:32].lower()}.{RANDOM[:16]}",
    "PGPASSWORD=Zx81kLmq2 psql -h db",
    "<password>Zx81kLmq2</password>",
    "ENV DB_PASSWORD Zx81kLmq2",
    "mysql -u root -pZx81kLmq2 app",
    "CREATE USER app IDENTIFIED BY 'Zx81kLmq2';",
]
ORDINARY = [
    "token = tokens[idx]",
    "def login(user: str, password: str): ...",
    "password = os.environ['DB_PASSWORD']",
    "api_key = 'your-api-key-123'",
    "secret = sha256_digest",
    "token: ${{ secrets.GITHUB_TOKEN }}",
    "https://user:password@example.com",
    "postgres://${USER}:${PASSWORD}@db/app",
    "http://localhost:8080/a@b",
    ".sk-circle-bounce-delay-animation { }",
    "if line.startswith('-----BEGIN PRIVATE KEY-----'):",
    "task-management-2024-roadmap-items",
]


@pytest.mark.parametrize("text", SECRETS, ids=range(len(SECRETS)))
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_common_secret_is_found_however_the_file_is_saved(text, encoding):
    assert adds_secret(f"first line\n{text}\nlast line".encode(encoding))


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_code_is_no_secret(text):
    assert not adds_secret(text.encode())


def test_a_secret_that_the_remote_has_already_is_not_news():
    pushed = SECRETS[0].encode()
    assert not adds_secret(pushed + b"\nmore", pushed)
    assert adds_secret(pushed + b"\n" + SECRETS[2].encode(), pushed)


def test_another_private_key_is_news_although_all_begin_alike():
    start = f"-----BEGIN OPENSSH PRIVATE KEY-----\n{RANDOM[:70]}\n"
    assert adds_secret(f"{start}real".encode(), f"{start}dummy".encode())


def test_some_files_are_secret_by_their_name():
    assert all(map(has_secret_name, [".env", "app/.env.local", "prod.env", "id_ed25519", "a/B.PFX", ".netrc"]))
    assert not any(map(has_secret_name, [".env.example", "env.py", "id_rsa.pub", "keys.ts", ".environment/a.py"]))


def test_at_most_one_ordinary_source_file_in_a_hundred_is_flagged():
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    flagged = [file.name for file in files if adds_secret(file.read_bytes())]
    assert len(files) > 100
    assert len(flagged) * 100 <= len(files), flagged
