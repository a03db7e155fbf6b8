// The personal identity numbers that have a checksum. The labels have the syntax that number-words.ts describes.

export interface NationalIdScheme {
  /** The country and the abbreviation, as the `stdnum` package names its modules. */
  name: string;
  /** The groups of the number, between which a separator is optional. A numeral is a count of digits. */
  layout: string;
  labels: string;
  /** The written form that needs no label, because other numbers rarely have it. */
  distinctiveForm?: RegExp;
  /** The written form that needs no label next to a word in `script`. */
  localForm?: { script: RegExp; form: RegExp };
}

/** Labels that support a number of any scheme. */
export const NATIONAL_ID_LABELS = `national_?(?:id|identity|identification|number) (?:citizen|resident|personal|tax|government)_?id
  identity_(?:card|number|no) id_?card personal_(?:number|code) social_security taxpayer ssn tin$ удостоверени* жеке_куәлі*`;

const MONTH_AND_DAY = '(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\\d|3[01])';
const CHINESE_PROVINCE = '(?:1[1-5]|2[1-3]|3[1-7]|4[1-6]|5[0-4]|6[1-5])';

export const NATIONAL_ID_SCHEMES: NationalIdScheme[] = [
  { name: 'ar/cuit', layout: '2 8 1', labels: 'cui[lt]' },
  { name: 'au/tfn', layout: '3 3 3', labels: 'tfn tax_file' },
  { name: 'br/cpf', layout: '3 3 3 2', labels: 'cpf', distinctiveForm: /^\d{3}\.\d{3}\.\d{3}-\d\d$/ },
  { name: 'ca/sin', layout: '3 3 3', labels: 'sin(?:_number|_no)?(?:_is)?$ social_insurance assurance_sociale' },
  { name: 'ch/ssn', layout: '3 4 4 2', labels: 'ahv* avs', distinctiveForm: /^756\.\d{4}\.\d{4}\.\d\d$/ },
  {
    name: 'cn/ric',
    layout: '6 8 3 [0-9X]',
    labels: '身份证 身份證 身分證 身份号 证件 證件 shenfenzheng sfz',
    distinctiveForm: new RegExp(`^${CHINESE_PROVINCE}\\d{4}(?:19[2-9]|20\\d)\\d${MONTH_AND_DAY}\\d{3}[\\dXx]$`),
  },
  { name: 'de/idnr', layout: '2 3 3 3', labels: 'steuer_?id* steuernummer identifikationsnummer id_?nr' },
  { name: 'de/svnr', layout: '2 6 [A-Z] 2 1', labels: '*versicherungsnummer sv_?(?:nr|nummer) rv_?nr' },
  { name: 'es/dni', layout: '2 3 3 [A-Z]', labels: 'dni d_n_i nif identidad' },
  { name: 'es/nie', layout: '[XYZ] 7 [A-Z]', labels: 'nie n_i_e dni nif identidad' },
  {
    name: 'fr/nir',
    layout: '1 2 2 1 [0-9AB] 3 3 2',
    labels: 'nir insee sécu sécurité_sociale carte_vitale',
    distinctiveForm: /^[12] \d\d [01]\d \d[\dAB] \d{3} \d{3} \d\d$/,
  },
  { name: 'gb/nhs', layout: '3 3 4', labels: 'nhs' },
  { name: 'in/aadhaar', layout: '4 4 4', labels: 'aadh?aa?r* uidai आधार আধার' },
  {
    name: 'it/codicefiscale',
    layout: '[A-Z]{6} 2 [A-Z] 2 [A-Z] 3 [A-Z]',
    labels: 'codice_?fiscale fiscal_code cf c_f',
    distinctiveForm: /^[A-Z\d]{16}$/,
  },
  { name: 'jp/in', layout: '4 4 4', labels: 'マイナンバー 個人番号 my_?number' },
  {
    name: 'kr/rrn',
    layout: '6 7',
    labels: '주민등록 주민번호 외국인등록 rrn resident_registration jumin*',
    distinctiveForm: /^\d{6}-[1-8]\d{6}$/,
  },
  {
    name: 'kz/iin',
    layout: '6 6',
    labels: 'иин* жсн* iin zhsn идентификационн* сәйкестендіру',
    // The century digit of a living person is at least 3, which excludes a timestamp of twelve digits.
    localForm: { script: /[\u0400-\u04ff]/, form: new RegExp(`^\\d\\d${MONTH_AND_DAY}[3-6]\\d{5}$`) },
  },
  {
    name: 'mx/curp',
    layout: '[A-Z]{4} 6 [A-Z]{6}[A-Z0-9] 1',
    labels: 'curp',
    distinctiveForm: /^[A-Z\d]{18}$/,
  },
  { name: 'nl/bsn', layout: '4 2 3', labels: 'bsn burgerservicenummer sofinummer' },
  { name: 'pl/pesel', layout: '11', labels: 'pesel*' },
  { name: 'ru/inn', layout: '4 6 2', labels: 'инн inn(?:_number)?(?:_is)?$ налогоплательщик*' },
  {
    name: 'ru/snils',
    layout: '3 3 3 2',
    labels: 'снилс* snils страхов*_(?:номер|свидетельств)*',
    distinctiveForm: /^\d{3}-\d{3}-\d{3}[ -]\d\d$/,
  },
  { name: 'se/personnummer', layout: '6 4', labels: 'personn(?:umme)?r*' },
  { name: 'se/personnummer', layout: '8 4', labels: 'personn(?:umme)?r*' },
  {
    name: 'th/idnr',
    layout: '1 4 5 2 1',
    labels: 'บัตรประชาชน ประจำตัว',
    distinctiveForm: /^\d-\d{4}-\d{5}-\d\d-\d$/,
  },
  { name: 'tr/tckimlik', layout: '11', labels: 'kiml[iı]k* tckn tckimlik* t_?c(?:_no)?$' },
  { name: 'tw/natid', layout: '[A-Z] 9', labels: '身分證 身份證 身份证 證號' },
  { name: 'ua/rntrc', layout: '10', labels: 'рнокпп іпн інн инн ідентифікаційн*' },
  { name: 'za/idnr', layout: '6 4 2 1', labels: '(?:sa|rsa|african)_id' },
];
