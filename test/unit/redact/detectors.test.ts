import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import type { Range } from '../../../src/redact/detectors/detector.js';
import { DETECTORS } from '../../../src/redact/text-search.js';
import { SEEDED } from '../../support/arbitraries.js';
import { createSeededRandom } from '../../support/random.js';

type DetectorName = keyof typeof DETECTORS;
const NAMES = Object.keys(DETECTORS) as DetectorName[];

const random = createSeededRandom(1);
const createGenerator = (alphabet: string) => (length: number) =>
  Array.from({ length }, () => random.pick([...alphabet])).join('');
const hex = createGenerator('0123456789abcdef');
const upper = createGenerator('ABCDEFGHIJKLMNOPQRSTUVWXYZ234567');
const alnum = createGenerator('ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789');
const generateBase64 = (bytes: number) => random.bytes(bytes).toString('base64');
const generateBase64Url = (bytes: number) => random.bytes(bytes).toString('base64url');
const generateUuid = () => [8, 4, 4, 4, 12].map(hex).join('-');
const toLatin1 = (text: string) => Buffer.from(text).toString('latin1');

function* findRanges(name: DetectorName, text: string, key = ''): Generator<Range> {
  const { minLength, find } = DETECTORS[name];
  if (text.length < minLength) return;
  for (let from = 0, range; (range = find(text, from, key)); from = range.end) {
    if (range.start < from || range.end <= range.start || range.end > text.length)
      throw new Error('range is empty or out of bounds');
    yield range;
  }
}

/** Returns `text` with each match of the detector `name` enclosed in «guillemets». */
function markMatches(name: DetectorName, text: string, key = '') {
  const bytes = Buffer.from(text);
  let result = '';
  let copied = 0;
  for (const { start, end } of findRanges(name, toLatin1(text), key)) {
    result += `${bytes.subarray(copied, start)}«${bytes.subarray(start, end)}»`;
    copied = end;
  }
  return result + bytes.subarray(copied);
}

/**
 * Defines one test per example, which is a text or a key and a text. The detector must match exactly the marked ranges.
 */
function describeDetector(name: DetectorName, list: (string | [key: string, text: string])[]) {
  describe(name, () => {
    it.each(list.map((example) => (typeof example === 'string' ? ['', example] : example)))(
      'matches exactly the marked ranges: %s %j',
      (key, text) => {
        expect(markMatches(name, text.replace(/[«»]/g, ''), key)).toBe(text);
      },
    );
  });
}

describeDetector('api_key', [
  ...['sk-proj-', 'sk-ant-api03-', 'sk_live_', 'ghp_', 'github_pat_', 'xoxb-', 'xapp-1-', 'AIza', 'AQ.', 'ya29.c.']
    .concat(['GOCSPX-', 'glrt-', 'hf_', 'gsk_', 'r8_', 'tvly-dev-', 'nvapi-', 'pcsk_', 'Bearer '])
    .map((prefix) => `天気(«${prefix}${alnum(40)}»), 123`),
  `«AKIA${upper(16)}» «ABSK${generateBase64(100)}» «sk-lf-${generateUuid()}» «fc-${hex(32)}» «dapi${hex(32)}».`,
  `«glpat-${alnum(30)}.01.${hex(9)}». Then`,
  `https://hooks.slack.com/services/«T${upper(8)}/B${upper(8)}/${alnum(24)}» failed`,
  `https://api.telegram.org/«bot${'12'.repeat(5)}:AA${alnum(33)}»/getMe`,
  `\u001b[32m«sk-${alnum(40)}»`,
  `KEY_«sk-${alnum(40)}»`,
  // Prefixes that API_KEYS does not list.
  `use «acme_${alnum(36)}».`,
  `«ACME-${generateBase64Url(32)}» «acme_api_${alnum(22)}» «acme_sk_${hex(32)}» «zz.pt.${alnum(43)}»`,
  `«ZZ.${alnum(32)}.${alnum(43)}» «acme_Q7${generateBase64(47)}»`,
  ['tool_call_id', `acme_${alnum(36)}`],
  `{'id': 'acme_${alnum(36)}'}`,
  '/sk-ii-facial-treatment-essence-230ml',
  'task-abcdefghijklmnopqrstuvwxyz',
  'Bearer YOUR_ACCESS_TOKEN_GOES_HERE',
  `https://docs.example.com/document/d/${alnum(44)}/edit`,
  'use_AbstractSingletonProxyFactoryBeanDefinition',
  // Paths, qualified names and product URLs.
  'opened /opt/drivers/org.acme.usb.XHCI3000Family/XHCI3000DMARingManager/dump.bin',
  'loaded com.acme.net.IEEE8021XEAPOLKeyFrame256Handler',
  'https://shop.example/ACME-27-Inch-Curved-UltraSync-XQ27G55TWBNXZB/dp/B01ABCDEFG/ref=sr_1',
  'https://shop.example/ACME-WH2000XM7B-Black-MDR7506X/dp/B01ABCDEFG',
  'sk-ssh-ed25519-cert-v01@openssh.com',
  `https://rpc.example/v2/«acme_${alnum(36)}» /hooks/«acme-X2-Main-Shop-Team-${alnum(36)}»`,
]);

const word = alnum(12);
describeDetector('credential', [
  `connect failed: host='db1' password='«${word}»'`,
  'DB_PASSWORD=«hunter»\nDB_HOST=db',
  'export PGPASSWORD="«two words»" && psql',
  'PASSWORD=«p&ss;w0,rd» next',
  'password=«пароль»',
  'password=«secret» PASSWORD=«super_secret» pwd=«correct.horse.battery»',
  'db:\n  password: «hunter»\n  port: 5432',
  `Server=db;Password=«${word}»;User Id=sa`,
  `Driver=x;UID=sa;PWD=«${word}»;`,
  `AccountName=a;AccountKey=«${generateBase64(64)}»;EndpointSuffix=core`,
  `{'user': 'bob', 'api_key': '«${word}»'}`,
  `{"password": "«a\\"b»", "cut": "`,
  `{"password": "«cut her»`,
  `Client(api_key="«${word}»", timeout=3)`,
  `connect(password=«${word}»)`,
  `api_key: str = "«${word}»"`,
  `:secret => '«${word}»'`,
  `os.environ["ACME_TOKEN"] = "«${word}»"`,
  `[(b'x-api-key', b'«7${word}»')]`,
  `<password>«${word}»</password>`,
  `<add key="ApiKey" value="«${word}»"/>`,
  `- name: DB_PASSWORD\n  value: «${word}»`,
  `**Password:** «${word}»`,
  `login --password «hunter» --token=«${word}» --verbose`,
  `curl -s -u bob:«${word}» localhost`,
  `mysql -u root -P 3306 -p«${word}» shop`,
  `CREATE USER bob IDENTIFIED BY '«hunter»';`,
  'my password is «Tr0ub4dor&3», thanks',
  `The API key for staging is «${hex(32)}».`,
  `client.setApiKey("«${alnum(32)}»")`,
  `getenv("ACME_KEY", "«${hex(32)}»")`,
  `token: |\n  «${alnum(40)}»`,
  `sha512-${alnum(20)}Pw/${alnum(60)}==`,
  `ACME_KEY=«${hex(32)}»`,
  `acme_key: «${generateUuid()}»`,
  `curl -H "Authorization: Basic «${generateBase64(20)}»" localhost`,
  `Authorization: Digest «username="bob", response="${hex(32)}"»\nHost: a`,
  `Cookie: «theme=dark; sid=${word}»\nHost: a`,
  `curl -H 'Cookie: «sid=${word}»' localhost`,
  `postgres://app:«${word}»@db:5432/prod redis://:«p@ss»@cache amqp://a:«b/c»@mq`,
  `https://«${hex(32)}»@ingest.example/1`,
  `/q3.pdf?X-Amz-Expires=900&X-Amz-Security-Token=«${alnum(60)}»&X-Amz-Signature=«${hex(64)}»`,
  `/a?sv=2024&sig=«${alnum(40)}%3D»&key=«${alnum(30)}»&code=«${alnum(20)}»&page=2`,
  `[badge](https://ci.example/b.svg?token=«${word}»)](https://ci.example)`,
  ['password', '«hunter»'],
  ['Authorization', `Bearer «${word}»`],
  ['stripe_key', `«${alnum(32)}»`],
  ['crew_key', hex(32)],
  ['key', hex(32)],
  ['token', ' Hello'],
  ['password', '${DB_PASSWORD}'],
  'The token limit is 4096. Your password is incorrect. Password: must be at least 8 characters',
  'max_tokens=256 token=12345 has_password=true Unexpected token: foo1234',
  `next_page_token=${alnum(30)} cache_key=${hex(32)} secret_name=prod-db-1 code=404`,
  'password=$DB_PASSWORD token=${{ secrets.TOKEN }} api_key=<your key> secret=**** password="" api_key=YOUR_API_KEY',
  'password = os.environ["X"]; f(password=password, api_key=self.api_key, secret=get_secret())',
  'interface A { password: string; token: Token; secret?: Buffer }',
  'print("password: " + password + "!")',
  'PWD=/home/bob',
  'const token = firstMatch\nconst password = options.field2;',
  "['http://localhost:8080','bob@db']",
  'http://localhost:8080/a@b ssh://git@host/repo postgres://user:${PASSWORD}@db',
  'docker run -u 1000:1000 -p 8080:80 image',
  'Auth: 192.0.2.1:2274->192.0.2.9:993',
  '"GET /../etc/passwd HTTP/1.1" 404 password=__REDACTED__',
  // The default string form of an object.
  'token: com.acme.auth.OAuth2AccessTokenV2Impl@5e91993f, password=[C@6d06d69c secret=okhttp3.Credentials@7a81197d',
  'WindowToken{9f4ef63 token=Token{a64f992 Record{de9231d}}} password=System.Security.SecureString',
  'token=<acme.auth.Token object at 0x7f3a2c1d9e50>',
  ['token', 'com.acme.Session$Token@1b6d3586'],
  'password=«Admin@123456» password=«jo.Smith@19900101» token=«Welcome@2024abc»',
  'password=«my.secret.Pass@1234» password=«jo.m.Smith@123456» password="«System.Admin»" password=«Summer{123456»',
  // A user name and a password without a URL scheme.
  'open shop:«hunter»@tcp(db:3306)/orders?parseTime=true failed',
  'DSN=shop:«p@ss:w/rd(1»@unix(/run/mysqld.sock)/orders "shop:«hunter»@/orders" shop:«hunter»@(db)/orders',
  'shop:«hunter»@db.internal:5432/orders shop:«Tr0ub4dor»@acme-xy1/orders',
  'mysql://shop:«hunter»@tcp(db:3306)/orders',
  'jdbc:oracle:thin:shop/«hunter»@db:1600:prod shop/«hunter»@//db/prod shop/«hunter»@db.internal:1521/prod',
  'sqlplus -s shop/«hunter»@prod; shop/«hunter»@orcl shop/«"p@ss"»@(DESCRIPTION=(ADDRESS=(HOST=db)))',
  ['db.connection_string', 'shop/«hunter»@prod'],
  ['db.user', 'shop:«hunter»'],
  ['user.name', `shop:«${word}»`],
  ['username', 'bob@mail.example:«hunter2»'],
  `connect user=shop:«${word}» db_user="shop:«hunter»" host=db`,
  'shop@tcp(db:3306)/orders shop:@tcp(db:3306)/orders %s:%s@tcp(%s)/%s shop:${PASSWORD}@tcp(db)/orders',
  'mailto:bob@mail.example from:Bob.Lee2@mail.example sip:Desk12@pbx.example:5060 mysql://shop@db:3306/orders',
  'git@host.example:acme/repo.git remote:deploy@host.example:22 scp a/b deploy@host:/srv backup/deploy@host:22/a',
  'nginx:1.25@sha256:0a1b2c library/nginx@sha256:0a1b2c acme/app:RC1build@sha256:1234',
  'actions/checkout@v4 oracle/graal@main npm:react@18.2.0/index.js @types/node@20 example.com/a/b@v1.2.3/c.go',
  'HTTP/web.example@EXAMPLE.COM /var/lib/shop/node@db:1521 import a from "@/lib" main:Render2@app.js:10:5',
  ...['system:serviceaccount:shop:web-1', '1000:1000', 'root:root', 'github:bob42', 'acme:bob@mail.example']
    .concat([`acme:${generateUuid()}`, 'arn:aws:iam::123456789012:user/bob', 'https://id.example/bob1'])
    .map((value): [string, string] => ['user.name', value]),
  ['user_agent', 'acme:Build1234'],
]);

const generateClaims = () => `eyJ${generateBase64Url(30)}`;
describeDetector('jwt', [
  `(«${generateClaims()}.${generateClaims()}.${generateBase64Url(32)}»)`,
  `cut: «${generateClaims()}.eyJzd»`,
  `«${generateClaims()}..${generateBase64Url(12)}.${generateBase64Url(90)}.${generateBase64Url(16)}»`,
  `${generateClaims()} they${generateClaims()}.${generateClaims()}`,
]);

const BEGIN = `-----BEGIN RSA ${'PRIVATE'} KEY-----`;
const END = BEGIN.replace('BEGIN', 'END');
const PEM = [BEGIN, generateBase64(48), generateBase64(48), generateBase64(10), END];
const LOG = '\n2027-01-02T15:04:05Z [worker-1] INFO (pid=7): ';
describeDetector('private_key', [
  ...['\n', '\r\n', '\\n', ' ', '\n> ', LOG, '" +\n  "'].map((separator) => `a «${PEM.join(separator)}» b`),
  `«${PEM.toSpliced(1, 0, 'Proc-Type: 4,ENCRYPTED', `DEK-Info: AES-128-CBC,${upper(32)}`, '').join('\n')}»`,
  `«${PEM.slice(0, 4).join(LOG)}»`,
  `«${PEM.slice(0, 3).join('\n')}»\nWhat is wrong with it?\nThanks`,
  `«${PEM.join('\n')}»\n«${PEM.join('\n')}»`,
  PEM.join('\n').replaceAll('PRIVATE', 'PUBLIC'),
]);

describeDetector('email', [
  "(«o'neil+tag@mail.example.co.uk»), «josé@münchen.example», «nguyễn@example.com».",
  '«root@db.internal» «ana@shop.com.py» «li@163.com» mailto:«a@b.test»',
  '«bob@mail.example»:hunter https://shop.example/?to=«bob@mail.example»',
  'smtp://«bob@mail.example»:hunter@relay.example',
  'git@github.com:acme/repo.git deploy@host.example:/srv postgres://app:hunter@db.example/prod',
  'aes256-gcm@openssh.com,curve25519-sha256@libssh.org /var/log/rabbit@web1.log «ssh-admin@mail.example»',
  'logo@2x.png getty@tty1.service at render@main.js run@app.py ai@5.0.299 ui@1.0.0-beta.next @scope/package',
]);

describeDetector('credit_card', [
  '«4111111111111111» «5500-0000-0000-0004» «3782 822463 10005»',
  '«4111 1111 1111 1111» 123',
  '2024-«4111111111111111»-1225 and 2024 «4111 1111 1111 1111»',
  'my card is «500000000009»',
  ['cardNumber', '«500000000009»'],
  ['card_id', '500000000009'],
  // Numbers of 17 to 19 digits.
  'card «4000000000000000006», Karte «4000000000000000006», 账户 «6200000000000000000»',
  '«4000 0000 0000 0000 006»',
  'use «4000000000000000006» exp 12/28, or «4000000000000000006», CVV 123',
  'job 4000000000000000006 ended on 12/28/2026',
  ['payment.number', '«4000000000000000006»'],
  'session 4000000000000000006 closed at offset 650000000000000005',
  'chunk_6200000000000000000 chunk_-6200000000000000000 /orders/6200000000000000000 seed -6200000000000000000',
  ['trace_id', '6200000000000000000'],
  'order 500000000009, card 1700000000004, card 4111111111111112',
  '0.4111111111111111 a4111111111111111f 00000000-4111-1111-1111-111111111111 41111111-1111-1111-1111-111111111111',
]);

describeDetector('phone', [
  'Try «+44 7400 123456» or «(415) 555-0132». Or «+14155550132», «1-415-555-0132 ext. 12», «415.555.0132»',
  '«+41 (0)44 668 18 00», «020 7946 0958», «01.99.00.12.34», «(02) 5550 1234»',
  'Phone:\n«555 0132»',
  'call me on «4155550132» today',
  '«555 0132» (mobile)',
  ['user.phoneNumber', '«4155550132»'],
  ['phone', '«13800138000»'],
  ['phone_number_id', '4155550132'],
  ['tool_call', '4155550132'],
  'order 4155550132 shipped at 12:30:45 +0100',
  'phone bought 2027-01-02, phone at 192.168.10.12, phone costs 1234.5678, phone seen 1700000000000',
  '+1234567.89 +12345678, 1 234 567 890 01 02 03 04 05 978-3-16-148410-0 665-31-0042',
]);

describeDetector('phone', [
  // A label in another language, inflected, in upper case or without accents.
  '备用电话«62661012»转人工',
  '聯絡電話：«2345-6789»',
  'ТЕЛЕФОНЫ: «255-12-34», «255-12-35» или «255-12-36»',
  'Перезвоните мне, пожалуйста, по номеру «2551234»',
  'Телефон для заказов: «2551234»',
  'Менің нөмірім «7071234567»',
  'Meine Handynummer lautet «0171 / 2345678», Festnetz «030/123456»',
  'お電話番号は«0312345678»です',
  '제 휴대폰번호는 «0212345678»입니다',
  'Mi telefono es «612 345 678», mi móvil «612345679»',
  'Tél. : «06 12 34 56 78»',
  'Meu celular é «11 91234-5678»',
  'CEP TELEFONU «5321234567»',
  'मेरा मोबाइल नंबर «9876543210» है',
  'Số điện thoại của tôi là «0912345678»',
  'เบอร์โทรศัพท์«0812345678»',
  // A label after the number.
  '«7071234567» нөміріне хабарласыңыз',
  '«0312345678»までお電話ください',
  'Bitte «01712345678» anrufen.',
  // Digits and separators of other scripts.
  '電話：«０３－１２３４－５６７８»、携帯（«０９０ー１２３４ー５６７８»）',
  'رقم الهاتف «٠٥٠١٢٣٤٥٦٧»',
  'মোবাইল নম্বর «০১৭১২৩৪৫৬৭৮»',
  'see «＋８１ ９０ １２３４ ５６７８» or «+49\u00a0171\u00a02345\u2011678»',
  // No label: a distinctive form, or a country's form in text of its script.
  '«8 (7172) 55-12-34» «8-707-123-45-67» «010-1234-5678»',
  'Асанов Болат, «87071234567»,«87071234568»',
  '请找李明«138 0000 1234»确认',
  'job 87071234567 done, 任务已完成 offset=13800001234',
  'Номер заказа 87071234567, 订单号：13800001234',
  // Keys.
  ['contact_phone', '«13800001234»'],
  ['phone_e164', '«4915123456789»'],
  ['mobileNo', '«9876543210»'],
  ['телефон', '«2551234»'],
  ['microphone', '13800001234'],
  // Quantities, and labels that belong to something else.
  '+250 000 000 and +1 234 567 890 and +12 345 678.90 and +34 612 345 678 € and +25 000 000 000',
  '«+34 612 345 678», «+351 912 345 678», phone «+376 312 345»',
  'телефон за 1 250 500 тенге, phone sales rose +250 000 000, 手机售出1234567元',
  'phone «4155550132» $20',
  'Tel «+34 600 000 000», my phone number is «600 100 000»',
  ['contact_phone', '«600 100 000»'],
  // Signed addresses and timestamps, and the ids in a telephony log.
  '+162.159.200.123 .GPS.\n+91.189.91.157 .GPS.\n#+1162490366\n«+34.612.345.678» phone «+1415555013»',
  'com.acme.phone pid 1234567, PhoneManager: uid 10012345, mobile app build 20240115, 耗时 15012345678 纳秒',
  // A label that is joined to the number or has two capitals, and a list with slashes.
  'TEL«03-1234-5678» Fax«0312345679» HOTEL0312345678',
  'WhatsApp: «87011234567»',
  'тел «89161234567»/«89037654321»',
  'phone 1234567/89',
  '手机型号 22011211，电话已关机。重试 12345678',
  'portable build 12345678, handy for 12345678',
]);

/** Valid numbers with a label. They come from Faker, python-stdnum, petrovna and kz-iin-validator. */
const NATIONAL_IDS = [
  ['CUIL', '20-07953159-7'],
  ['TFN', '528 272 500'],
  ['meu CPF é', '88766319099'],
  ['SIN:', '670 439 132'],
  ['AHV-Nr.', '7560579632185'],
  ['身份证号：', '610423 19881219 5410'],
  ['Steuer-ID', '76 182 029 349'],
  ['Rentenversicherungsnummer', '42 210193 C 107'],
  ['DNI', '38778963-C'],
  ['NIE', 'Y-4004041-P'],
  ['numéro de sécurité sociale :', '193047505667204'],
  ['NHS number', '377 309 2962'],
  ['aadhaar_id', '8314 1314 5982'],
  ['codice fiscale', 'dsusbn95a58d693b'],
  ['マイナンバーは', '5811-7072-5541'],
  ['주민등록번호는', '5508222125739'],
  ['ЖСН-ім', '830903337922'],
  ['IIN', '510924322187'],
  ['CURP', 'siku200622mqrfvba6'],
  ['BSN', '873196545'],
  ['PESEL', '83012195902'],
  ['ИНН', '104073078672'],
  ['СНИЛС', '28820756003'],
  ['personnummer', '4211087954'],
  ['personnummer', '19450628-1411'],
  ['เลขบัตรประชาชน', '1641578548520'],
  ['T.C. Kimlik No:', '33185000886'],
  ['身分證字號', 'X162746293'],
  ['РНОКПП', '2932147278'],
  ['SA ID number', '8610223250083'],
] as const;

/** Returns `number` with its last digit changed, which invalidates the checksum. */
const changeLastDigit = (number: string) => number.replace(/\d(?=\D*$)/, (digit) => `${(Number(digit) + 1) % 10}`);

describeDetector('national_id', [
  ...NATIONAL_IDS.flatMap(([label, number]) => [
    `${label} «${number}», 2 ok`,
    `${label} ${changeLastDigit(number)}`,
    `item ${number}`,
  ]),
  // Distinctive forms.
  '12:00:01 «53262519440406171X» «610423198812195410» «187.244.670-14» «550822-2125739» «288-207-560 03»',
  '«DSUSBN95A58D693B» «SIKU200622MQRFVBA6» «756.0579.6321.85» «1 93 04 75 056 672 04» «1-6415-78548-52-0»',
  '证件«６１０４２３１９８８１２１９５４１０»已登记',
  'Асанов Болат, «830903337922»',
  '«104073078672» — мой ИНН.',
  ['user.nationalId', '«83012195902»'],
  ['order_id', '83012195902'],
  'заказ 830903337922, item 873196545 bsn=1, pago sin saldo 670439132',
  'blk_-610423198812195410 0.610423198812195410 a610423198812195410 6104231988121954101 CPF 000.000.000-00',
]);

describeDetector('iban', [
  'IBAN «DE89 3704 0044 0532 0130 00». Thanks',
  '«GB82WEST12345698765432» «gb82west12345698765432» «NO93 8601 1117 947» from',
  ['iban', '«be68539007547034»'],
  ['span_id', 'be68539007547034'],
  'DE88370400440532013000 DE893704004405320130001 XDE89370400440532013000',
]);

describeDetector('us_ssn', [
  'It is «665-31-0042».',
  'SSN: «665310042», social security number is «665 31 0042»',
  ['user.ssn', '«665310042»'],
  'order 665310042 000-31-0042 665-00-0042 1-665-31-0042 665-31-00421',
]);

describeDetector('ip_address', [
  'from «203.0.113.42». To «10.0.0.1»:8080, «10.1.0.0»/16, root@«10.0.0.2», http://«10.0.0.3»/',
  '[«2001:db8::1»]:443 «fe80::1»%eth0 «2001:db8:0:1:2:3:4:5» ::ffff:«203.0.113.42» «2001:db8::»/32',
  '127.0.0.1 0.0.0.0 255.255.255.0 ::1 256.1.1.1 1.3.6.1.4.1',
  'version 1.2.3.4 v1.2.3.4 Chrome/120.0.0.0 numpy==1.2.3.4 section 3.2.2.1',
  ['service.version', '1.2.3.4'],
  'Update~0a1b~amd64~~10.0.1.2 Acme.App_10.2.30.0_x64 core-10.4.1.7.jar /tools-2.8.2.3/setup 6.7.8.9-15.el7',
  'org.acme:core:3.2.3.58 base-0:1.4.0.20 libacme (>= 1.2.3.4) firmware 2.20.4.6 upgraded to 5.1.2.3',
  'worker-«10.0.0.7» ip-«3.8.1.20» edge-«203.0.113.9».zip edge-«3.8.1.20»:443 client_«8.8.8.8» dns-«1.1.1.1»',
  '«8.8.4.4»-«8.8.8.8» PING «8.8.8.8» «4.3.2.1».in-addr.arpa driver «10.0.0.7» root@«3.8.1.20»',
  '| Host | Version | Address |\n|---|---|---|\n| a | 4.16.1.30 | «8.8.8.8» |\n| «1.1.1.1» | 10.2.0.4 | «9.9.9.9» |',
  'Package Version Address\nlongest 4.9.0.8 «8.8.8.8»\na       1.2.3.4 «8.8.4.4»',
  'name,app_version,peer\na,1.2.3.4,«8.8.8.8»\n\nb,«8.8.4.4»',
  'Version       : 15.32.2.9\nUnpacking libacme (1.2.5.1-2) over 10.6.0.10-2.el6sat, scanning «10.0.0.1»-9',
  'openresty/1.21.4.1 mod_jk2/2.0.4.1 Chrome 120.0.0.0 dns.example/«8.8.8.8» /lookup/«8.8.8.8» «11.0.0.0»/8',
  'web1 kernel: «24.5.6.7» sent an invalid ICMP type, curl -v «34.12.1.2», kernel 5.10.16.3',
  'ratelimit_«23.4.5.6» app.cache:login:«23.4.5.6» session-«24.12.3.4» bucket-«24.12.203.4» «24.12.3.104»-2',
  'version 2 started\n«8.8.8.8» disconnected',
  '12:30:45 2027:12:30:45 00:1a:2b:3c:4d:5e std::vector face::add',
]);

const generateWrappedBase64 = (width: number, separator: string) =>
  generateBase64(400)
    .match(new RegExp(`.{1,${width}}`, 'g'))!
    .join(separator);
describeDetector('media', [
  `![a](data:image/png;base64,«${generateBase64(20)}») What is the total?`,
  `«/9j/${generateBase64(3000)}»`,
  `{'data': '«${generateBase64Url(300)}»'}`,
  `«${generateBase64(300)}»\nWhat is the total?`,
  `«${generateWrappedBase64(76, '\r\n')}»\r\nWhat is the total?`,
  `image: |\n  «${generateWrappedBase64(64, '\n  ')}»\nname: a`,
  `«UklGR${'A'.repeat(400)}»`,
  `resp_${generateBase64(150)}`,
  ['response_id', generateBase64(150)],
  `sha512-${generateBase64(64)}`,
  hex(512),
  hex(512).toUpperCase(),
  [hex(64), hex(64), hex(64)].join('\n'),
  `/var/lib/pods/${generateUuid()}/volumes/${hex(64)}/Library/Application/Support`,
  '/Users/Bob/Projects/Shop/Sources/Main'.repeat(6),
  'VeryLongClassName'.repeat(12),
  createGenerator('ACGT')(300),
]);

describe('all detectors', () => {
  const findMatchingDetectors = (text: string) => NAMES.filter((name) => !findRanges(name, text).next().done);

  it('do not match ids, hashes or timestamps', () => {
    for (let round = 0; round < 500; round++) {
      const time = new Date(1e12 + random.nextInt(1e12));
      const values = [
        ...['call_', 'chatcmpl-', 'msg_', 'msg_bdrk_', 'resp_', 'toolu_', 'srvtoolu_', 'req_', 'run_', 'fc_'].flatMap(
          (prefix) => [alnum(24), alnum(48), hex(50), generateUuid(), alnum(200)].map((tail) => prefix + tail),
        ),
        ...[`acme_${alnum(24)}`, `acme_${hex(48)}`, `api-${generateUuid()}`, `sha256:${hex(64)}`, `main-${hex(40)}`],
        ...[generateUuid(), hex(16), hex(32), hex(64), time.toISOString(), `${+time}`, `${+time}000000`],
      ];
      expect(values.filter((value) => findMatchingDetectors(value).length > 0)).toEqual([]);
    }
  });

  it.each([
    'gpt-4o-mini-2024-07-18',
    'us.anthropic.claude-3-5-sonnet-20241022-v2:0',
    'meta-llama/Llama-4-Maverick-17B-128E-Instruct-FP8',
    'accounts/fireworks/models/qwen3-235b-a22b-instruct-2507',
    'ft:gpt-4o-2024-08-06:acme::A1b2C3d4',
    'input_tokens=123456 output_tokens: 7890123',
  ])('do not match %s', (text) => expect(findMatchingDetectors(text)).toEqual([]));

  const FRAGMENTS = [
    'password',
    'token',
    'key',
    '=',
    ': ',
    '"',
    "'",
    '\\',
    '\n',
    ' ',
    '://',
    ':',
    '@',
    '.',
    '-',
    '_',
    '+',
  ]
    .concat(['a', 'a.example', '4111', '415', '0', 'sk-', 'Bearer ', 'eyJ', ';base64,', BEGIN, END, alnum(32)])
    .concat(['cookie=a', 'Authorization: Digest a=', 'curl -u a:', 'DE89', '2001:', '10.'])
    .concat(['a:b@tcp(', 'a/b@//a', 'user=a:', 'Version|a\n1.2.3.4|', '\n1.2.3.4']);

  it('return ranges that are in order and never empty', () => {
    fc.assert(
      fc.property(
        fc.array(fc.constantFrom(...FRAGMENTS), { size: 'medium' }),
        fc.constantFrom('', 'cookie'),
        (fragments, key) => {
          for (const name of NAMES) Array.from(findRanges(name, fragments.join(''), key));
        },
      ),
      { ...SEEDED, numRuns: 3000 },
    );
  });

  // Quadratic matching would take minutes on these inputs, and exceed the test timeout.
  it.each([...FRAGMENTS, 'a@', 'key_', 'token=', 'token=$', 'password="', 'key a', 'eyJaaaaaaaaa-', '4111 ', '://a:'])(
    'scan a long run of %j in linear time',
    (unit) => {
      const text = `${unit.repeat(400_000 / unit.length)} ${alnum(32)} ; canary@example.com`;
      for (const name of NAMES) Array.from(findRanges(name, text));
      expect([...findRanges('email', text)].at(-1)!.end).toBe(text.length);
    },
  );

  it.each(['１', '1 ', '1234567, ', '电话 1234567 ', 'ИНН 104073078673 '].map(toLatin1))(
    'scan a long run of the digits %j in linear time',
    (unit) => {
      const text = `${unit.repeat(400_000 / unit.length)} and (415) 555-0132; end 00 187.244.670-14`;
      expect([...findRanges('phone', text)].at(-1)!.end).toBe(text.lastIndexOf(';'));
      expect([...findRanges('national_id', text)].at(-1)!.end).toBe(text.length);
    },
  );

  it.each(['eyJaaaaaaaaa.', 'sk-', `acme_${alnum(40)}`, 'password=', 'password="', BEGIN, ';base64,'])(
    'scan 12 MB after %s without a stack overflow',
    (prefix) => expect(findMatchingDetectors(prefix + generateBase64(3000).repeat(3000))).toContain('media'),
  );
});
