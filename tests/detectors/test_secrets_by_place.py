"""Passwords that only their place gives away, and the look-alikes in manuals and code."""

import json

import pytest

from spanguard.detectors.catalogue import ALL_TYPES, SECRET_TYPES, rule_set
from spanguard.masking.masker import mask_text

PLACES = [
    "sshpass -p 'PW' ssh build01",
    "sshpass -pPW scp a b:",
    "docker login -u ci -p PW registry.test",
    "podman login registry.test --username ci --password=PW",
    "helm registry login r.test \\\n  -u ci \\\n  -p PW",
    "echo PW | docker login -u ci --password-stdin",
    "az login --service-principal -u bot -p PW --tenant shop",
    'oc login -u dev -p "PW"',
    "redis-cli -h cache -a PW ping",
    "mysqldump -uroot -pPW shop",
    "mongosh -u app -p PW",
    "sqlcmd -S db -U sa -P PW",
    "ldapsearch -x -D cn=admin -w PW",
    "mosquitto_pub -u a -P PW -t x",
    "openssl pkcs12 -in a.p12 -passin pass:PW",
    "keytool -list -storepass PW",
    "curl --user=ana:PW https://api.test",
    "smbclient //nas/a -U ana%PW",
    "htpasswd -bc .htpasswd ana PW",
    "rabbitmqctl add_user app PW",
    "net use Z: /user:ana PW",
    "echo 'ana:PW' | sudo chpasswd",
    'ConvertTo-SecureString "PW" -AsPlainText',
    "PGPASSWORD=PW psql -h db",
    "docker run -e MYSQL_ROOT_PASSWORD=PW mysql",
    '["redis-cli", "-a", "PW", "ping"]',
    "Data Source=db;User ID=svc;Password=PW;",
    "Password=PW;Server=db",
    "Driver={ODBC Driver 18};Server=db;uid=sa;pwd={PW};",
    "host=db port=5432 user=app password=PW sslmode=require",
    "jdbc:postgresql://db/shop?user=app&password=PW&ssl=true",
    "jdbc:sqlserver://db:1433;user=sa;password=PW",
    "cache.test:6380,password=PW,ssl=True",
    "shop:PW@tcp(db:3306)/shop",
    "jdbc:oracle:thin:shop/PW@db:1521/prod",
    "sqlplus -s shop/PW@prod",
    "db.test:5432:shop:app:PW",
    'DriverManager.getConnection(url, "app", "PW");',
    "new PDO('mysql:host=db', 'app', 'PW')",
    'GraphDatabase.driver(uri, auth=("neo4j", "PW"))',
    'PlainLoginModule required username="app" password="PW";',
    '--b\r\nContent-Disposition: form-data; name="password"\r\nContent-Type: text/plain\r\n\r\nPW\r\n--b--',
    "INSERT INTO users (id, note, password) VALUES (1, 'a, (b)', 'PW'), (2, now(), 'PW');",
    "insert into `u` (`name`, `user_password`)\nvalues ('o''hara', 'PW')",
    "CREATE ROLE app WITH LOGIN PASSWORD 'PW';",
    "AUTH PW",
    "127.0.0.1:6379> AUTH default PW\nOK",
    "redis> auth PW",
    "sqlplus scott/PW",
    "HELLO 3 AUTH app PW",
    "CONFIG SET requirepass PW",
    "ACL SETUSER app on >PW ~*",
    '1700.1 [0 10.0.0.1:5] "AUTH" "app" "PW"',
    "*2\r\n$4\r\nAUTH\r\n$11\r\nPW\r\n",
]
PLACES += [
    "snmpwalk -v3 -u mon -A PW switch",
    "mosquitto_passwd -b users ana PW",
    "mysqladmin -u root password PW",
    "grafana-cli admin reset-admin-password PW",
    "mc alias set store http://minio:9000 admin PW",
    "poetry config http-basic.shop ana PW",
    "schtasks /create /tn backup /ru ana /rp PW",
    "wp user update 1 --user_pass=PW",
    "expdp system/PW schemas=hr",
    "db2 connect to shop user app using PW",
    "machine git.test login ana password PW",
    "CREATE USER app IDENTIFIED BY PW;",
    "INSERT INTO users (name, password) VALUES ('ana', md5('PW'))",
    'insert into users (login, password) values ("ana", "PW")',
    'new Sequelize("shop", "app", "PW", {})',
    'db.auth("app", "PW")',
    '--b\r\nContent-Disposition: form-data; name="user[password]"\r\n\r\nPW\r\n--b--',
    "gh secret set DEPLOY --body PW",
    "az keyvault secret set --name db --value PW",
    "aws ssm put-parameter --name /db/password --value PW",
    'dotnet user-secrets set "Db:Login" "PW"',
    '["mariadb-admin", "password", "PW"]',
    "db2 connect to shop-eu user app using PW",
    'UPDATE users SET pass = md5("PW")',
]
# Other things stand in these places too, so a plain word does not count.
SENTENCES = [
    "sometool -u ana -p PW",
    "USER ana\r\nPASS PW\r\n",
    "a1 LOGIN ana PW\r\n",
    "enable secret 0 PW",
    "await page.getByLabel('Password').fill('PW');",
    'driver.find_element(By.ID, "password").send_keys("PW")',
    '{"element": "Password input", "ref": "e5", "text": "PW"}',
    '{"selector": "#password-input", "text": "PW"}',
    '{"label": "Password (required):", "value": "PW"}',
    "> auth 'PW'",
    '<input type="password" name="pw" value="PW">',
    "пароль от базы: PW",
    "мой пароль PW",
    "Das Passwort für den Server lautet PW.",
    "La contraseña del correo es PW",
    "Le mot de passe de la base est PW",
    "A senha do banco é PW",
    "La password del database è PW",
    "Moje hasło to PW",
    "Şifrem PW",
    "数据库的密码为PW，请保密",
    "비밀번호는 PW입니다",
    "The password of the old router is PW",
    "user,password\nana,PW\n",
]
LOOK_ALIKES = [
    "> jest\nPASS src/i18n.test.js\nPASS tests/e2e/[id].tsx\nPASS v2.spec.ts\n",
    "Use docker login with the -p flag, or mysql -p to be prompted.",
    "docker login -u $USER -p $PASSWORD; sshpass -p <password> ssh h; redis-cli -a ${REDIS_PASS}",
    "docker run -p 8080:80 nginx && mkdir -p build/output && ssh -p 2222 h",
    "docker run -u app -p 8080:80 shop; ssh -l root -p 2222 h; aws ssm put-parameter --name /app/colour --value green",
    "render_pass: shadow2d, password: Argon2id. The password is base64-encoded",
    '{"label": "Password", "text": "Continue"}',
    "tool --password PASSWORD, where --password specifies the secret",
    "connect(host=host, user=user, password=password, port=5432)",
    'f"Server={host};Uid={user};Pwd={secret};" + "Server=db;Password=" + secret',
    "Server=myServer;User Id=myUsername;Password=myPassword;",
    "POSTGRES_PASSWORD=postgres DB_PASSWORD=$SECRET ADMIN_PASSWORD=os.environ.get",
    "INSERT INTO users (name, password) VALUES (?, ?), ($1, $2), (:name, :password)",
    "AUTH failed\nAUTH PLAIN\nAUTH LOGIN\nAUTH ?",
    "def f(user, password,\n      host, Port_2x, db)",
    "{ password: 'Mot de passe', newPassword: 'Neues-Passwort', oldPassword: 'Enter your old password' }",
    '{"password": "Пароль", "confirmPassword": "确认密码", "passwordHint": "Must be at least 8 characters"}',
    '{"password": "vault:secret/data/Shop1#db", "apiKey": "projects/p1/secrets/Shop-Key2/versions/3"}',
    "The password reset ticket is INC-2024-0012. Password: required",
]


@pytest.mark.parametrize(
    ("place", "password"),
    [(place, "Marl0wFen42") for place in PLACES + SENTENCES] + [(place, "svcshopwinter") for place in PLACES],
)
def test_a_password_is_found_and_masked_whole(place, password):
    text = place.replace("PW", password)
    assert {text[hit.start : hit.end] for hit in rule_set(SECRET_TYPES).find(text)} == {password}
    assert json.loads(mask_text(json.dumps({"text": text, "n": 1}))) == {
        "text": place.replace("PW", "[masked:password]"),
        "n": 1,
    }


@pytest.mark.parametrize("password", ["a@b/c9#d", "Fen/42x?y", "p@ss@w0rd/"])
def test_a_databases_url_may_hold_any_sign_in_its_password(password):
    assert mask_text(f"postgres://app:{password}@db:5432/shop") == "postgres://app:[masked:url_password]@db:5432/shop"


@pytest.mark.parametrize("password", ["Xk9/aB7!.qz", "my_test.Pw19", "Qa.spec.2041"])
@pytest.mark.parametrize("place", ["USER bo\nPASS PW", "deploy -u bo -p PW", "create user bo identified by PW"])
def test_a_password_with_a_slash_or_a_dot_is_no_test_file(place, password):
    assert mask_text(place.replace("PW", password)) == place.replace("PW", "[masked:password]")


def test_a_key_in_an_insert_and_a_password_with_spaces_are_masked():
    assert "f8Kq" not in mask_text("INSERT INTO keys (owner, api_key) VALUES ('a', 'f8Kq2LmZx91Ab7Tw3Yc5R0dd')")
    assert mask_text("SERVER=a;UID=sa;PWD=my old tulip;") == "SERVER=a;UID=sa;PWD=[masked:password];"


def test_a_weak_password_is_masked_after_its_label():
    assert mask_text("Bank Account Password: anabanking Github") == "Bank Account Password: [masked:password] Github"


@pytest.mark.parametrize(
    "place",
    ["Log in with the password PW today", "login: ana / PW", "I set the password to PW.", "user=a&pass=PW", "pwd=PW"],
)
@pytest.mark.parametrize("password", ["tulip77", "my-cat7"])
def test_a_word_with_digits_is_masked_beside_any_mention_of_a_password(place, password):
    assert mask_text(place.replace("PW", password)) == place.replace("PW", "[masked:password]")


def test_a_flag_may_begin_a_continued_line():
    assert mask_text("sshpass \\\n-p tulipfield ssh h") == "sshpass \\\n-p [masked:password] ssh h"


@pytest.mark.parametrize("text", LOOK_ALIKES)
def test_manuals_code_translations_and_references_stay(text):
    assert rule_set(ALL_TYPES).find(text + "\n") == []
    assert mask_text(text + "\n") == text + "\n"
