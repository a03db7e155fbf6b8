// Scores the personal-data detectors on labelled texts.

export interface LabelledText {
  text: string;
  found: [label: string, value: string][];
}

/** For each label, the detector that must mask it. */
const DETECTORS = {
  EMAIL_ADDRESS: 'email',
  CREDIT_CARD: 'credit_card',
  PHONE_NUMBER: 'phone',
  IBAN_CODE: 'iban',
  US_SSN: 'us_ssn',
  NATIONAL_ID: 'national_id',
  IP_ADDRESS: 'ip_address',
};

type Targets = Record<string, number>;

/** For each file of labelled texts, the minimum number of hits by detector. */
export const PII_TARGETS: Record<string, Targets> = {
  'pii-texts.json': { email: 49, credit_card: 136, phone: 83, iban: 21, us_ssn: 16, ip_address: 14 },
  'pii-texts-zh.json': { phone: 93, national_id: 60 },
};

/** Returns true if `redacted` contains neither `value` nor a leftover of its first or last four characters. */
function isMasked(text: string, value: string, redacted: string) {
  const countOccurrences = (haystack: string, part: string) => haystack.split(part).length - 1;
  const ends = [value.slice(0, 4), value.slice(-4)];
  const withoutValue = text.replaceAll(value, '\0');
  return (
    !redacted.includes(value) &&
    ends.every((end) => countOccurrences(redacted, end) <= countOccurrences(withoutValue, end))
  );
}

/**
 * Scores `redact` on `texts`. A hit is a labelled value that its own detector masks completely. A false positive is a
 * text without labels that the detectors together change.
 */
export async function scorePiiTexts(
  texts: LabelledText[],
  targets: Targets,
  redact: (text: string, detectors: string[]) => Promise<string>,
) {
  const detectors = [];
  for (const [label, name] of Object.entries(DETECTORS)) {
    const score = { name, hits: 0, total: 0, target: targets[name] ?? 0 };
    for (const { text, found } of texts) {
      for (const [, value] of found.filter(([other]) => other === label)) {
        score.total++;
        if (isMasked(text, value, await redact(text, [name]))) score.hits++;
      }
    }
    detectors.push(score);
  }

  const names = detectors.map(({ name }) => name);
  const clean = { changed: 0, total: 0 };
  for (const { text } of texts.filter(({ found }) => found.length === 0)) {
    clean.total++;
    if ((await redact(text, names)) !== text) clean.changed++;
  }
  const passed = detectors.every(({ hits, target }) => hits >= target) && clean.changed === 0;
  return { detectors: detectors.filter(({ total }) => total > 0), clean, passed };
}
