import base64
import sysconfig
import time
from pathlib import Path

import pytest

from tray_app.features.saving.secret_detector import adds_secret, has_secret_name

# Made up, and put together here so that no scanner takes this file for a leak.
RANDOM = "q7Zr2Lk9Xw4Tb8Nc1Vd6Hm3Js5Yp0FgA" * 3
HEX = base64.b64decode(RANDOM).hex()
UUID = f"{HEX[:8]}-{HEX[8:12]}-{HEX[12:16]}-{HEX[16:20]}-{HEX[20:32]}"
MIXED = RANDOM[:10]
LETTERS = "".join(["maple", "harbor"])


def encoded(text):
    return base64.b64encode(text.encode()).decode()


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
    # Key material in settings
    f"    client-key-data: {encoded('-----BEGIN RSA PRIVATE KEY-----' + RANDOM)}",
    f"kind: Secret\nmetadata:\n  name: db\ndata:\n  url: {encoded(LETTERS)}",
    f'{{"auths": {{"registry.internal": {{"auth": "{encoded("ci:" + MIXED)}"}}}}}}',
    f"_auth={encoded('deploy:' + MIXED)}",
    f"AGE-SECRET-KEY-1{RANDOM[:58].upper()}",
    f"[Peer]\nPresharedKey = {RANDOM[:43]}=",
    f"Private-Lines: 1\n{RANDOM[:48]}",
    # Cookies
    f"Cookie: lang=en; uid={RANDOM[:26]}",
    f".shop.internal\tTRUE\t/\tTRUE\t1893456000\tlogin\t{HEX[:32]}",
    f"JSESSIONID={HEX[:32].upper()}",
    f'[{{"name": "a", "value": "{RANDOM[:30]}", "httpOnly": true}}]',
    # Bots and webhooks
    f"Bot('7301948265:AA{RANDOM[:33]}')",
    f"client.run('M{RANDOM[:25]}.{RANDOM[:6]}.{RANDOM[:38]}')",
    f"https://discord.com/api/webhooks/120394857610293847/{RANDOM[:68]}",
    f"https://oapi.dingtalk.com/robot/send?access_token={HEX[:64]}",
    f"https://open.feishu.cn/open-apis/bot/v2/hook/{UUID}",
    f"https://qyapi.weixin.qq.com/cgi-bin/webhook/send?key={UUID}",
    f"https://a.webhook.office.com/webhookb2/{UUID}@{UUID}/IncomingWebhook/{HEX[:32]}/{UUID}",
    # A name and a random value
    f"AZURE_OPENAI_KEY={HEX[:32]}",
    f"JWT_SIGNING_KEY = b'{RANDOM[:43]}='",
    f"secret_key_base: {HEX}",
    f"define('NONCE_SALT', '{RANDOM[:9]}|+ {RANDOM[9:30]}#;<{RANDOM[3:30]}');",
    f"client_secret: {RANDOM[:3]}8Q~{RANDOM[:34]}",
    # Command lines
    f"tool --password {MIXED} --verbose",
    f"curl -s \\\n  -u admin:{LETTERS} https://api.internal",
    f"sshpass -p '{LETTERS}' ssh host",
    f"mysql -uroot -p{MIXED} fails",
    f"redis-cli -h cache -a {MIXED} ping",
    f"docker login -u ci -p {MIXED} registry.internal",
    f'$p = ConvertTo-SecureString "{MIXED}" -AsPlainText -Force',
    rf"net use Z: \\nas\share /user:ann {MIXED}",
    f"Authorization: Basic {encoded('ann:' + MIXED)}",
    f"CREATE ROLE app WITH LOGIN PASSWORD '{LETTERS}';",
    f"requirepass {LETTERS}",
    f"auth_pass {MIXED}",
    # Passwords of unusual shapes, and in unusual places
    *(f"password: {value}" for value in ("Winter" + ".Rain42", f"{MIXED}~", f"k9({MIXED}", f"${MIXED}", LETTERS)),
    f"password = '{LETTERS}'",
    f"DB_PASS={8401 * 9973}",
    f"- name: DB_PASSWORD\n  value: {MIXED}",
    f'<property name="password"\n    value="{MIXED}"/>',
    f'<add key="MapKey" value="{HEX[:32]}"/>',
    f"用 root/{MIXED} 登录服务器",
    f"数据库的密码已经改成 {MIXED} 了",
    # Found by sets that the rules were not tuned on
    f"data:\n  # rotated in May\n  uri: >-\n    {encoded(LETTERS)}\nkind: Secret",
    f'encrypt = "{RANDOM[:43]}="',
    f"""DOCKER_AUTH_CONFIG: '{{"auths":{{"a":{{"auth":"{encoded("ci:" + MIXED)}"}}}}}}'""",
    f"cookies = {{\n    'z': '2|1:0|{RANDOM[:40]}',\n}}",
    f"curl -b 'remember={RANDOM[:40]}' https://forum.internal",
    f"https://api.telegram.org/bot7301948265:AA{RANDOM[:33]}/sendMessage",
    f'Chatbot(url, "SEC{HEX[:64]}")',
    f"SECRET_KEY = 'django-insecure-j_)9#{HEX[:12]}*n(w!{HEX[12:40]}'",
    f'var jwtKey = []byte("{RANDOM[:32]}")',
    f'MAP_KEY_WEB = "{HEX[:32]}"',
    f'builder().app_secret("{RANDOM[:32]}")',
    f'signing_salt: "{MIXED}"',
    f'variable "db_password" {{\n  type    = string\n  default = "{MIXED}"\n}}',
    f"smbclient //nas/data -U 'ann%{MIXED}'",
    f"run(['tool', '--password', '{MIXED}', 'sync'])",
    f'["CMD", "redis-cli", "-a", "{MIXED}", "ping"]',
    f"wget --password={LETTERS} ftp://files.internal",
    f"requirepass {MIXED}  # production",
    f"sentinel auth-pass main {MIXED}",
    f"password = {LETTERS}",
    f"'password' => '{LETTERS}monkey',",
    f"- name: SESSION_KEY\n  value: >-\n    {RANDOM[:48]}",
    f'<string name="maps_key" translatable="false">{HEX[:32]}</string>',
]
ORDINARY = [
    '"minipass": "^7.0.3"',
    "password: string",
    "password = getpass(prompt2)",
    "password = row[1]",
    "pw = pw[:-1]",
    "password = base64.b16encode(data[8:])",
    "password=$DB_PASSWORD",
    '{"password": "Kennwort"}',
    "tool --password PASSWORD",
    "docker login -u ci --password-stdin",
    "mysql -u root -p database",
    "curl -u user:password https://api.internal",
    "STORAGE_KEY = 'settings.window.position.v2'",
    f"PublicKey = {RANDOM[:43]}=",
    f"cache_key: {HEX[:32]}",
    f'"integrity": "sha512-{RANDOM[:86]}=="',
    "kind: Secret\nmetadata:\n  name: database\n---\nkind: ConfigMap\ndata:\n  mode: production",
    "密码长度至少 8 位，使用 SHA256 保存",
    "密码使用 bcrypt 加密",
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
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gbk"])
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
    assert all(map(has_secret_name, [".aws/credentials", "a/.kube/config", "cookies.txt", "id_rsa_prod", "a.keytab"]))
    assert not any(map(has_secret_name, [".env.example", "env.py", "id_rsa.pub", "keys.ts", ".environment/a.py"]))


def test_a_binary_file_is_not_read_as_text():
    assert not adds_secret(b"\x7fELF\2\1\1\0\0\0" + SECRETS[0].encode("utf-16-le"))


@pytest.mark.parametrize(
    "piece", ["a", " ", "\n", "key", "key>", 'password="', "curl ", "cookie: a=b; ", "密码", "sk-"]
)
def test_a_long_repetitive_file_is_searched_to_its_end_in_good_time(piece):
    content = f"{piece * (300_000 // len(piece))}\n{SECRETS[2]}".encode()
    start = time.process_time()
    assert adds_secret(content)
    assert time.process_time() - start < 10  # It takes a fraction of a second, and would take minutes if quadratic.


def test_at_most_one_ordinary_source_file_in_a_hundred_is_flagged():
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    flagged = [file.name for file in files if adds_secret(file.read_bytes())]
    assert len(files) > 100
    assert len(flagged) * 100 <= len(files), flagged
