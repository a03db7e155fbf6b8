import { expect, it } from 'vitest';
import { isCredentialKey } from '../../../src/conventions/credential-keys.js';

const splitKeys = (keys: string) => keys.trim().split(/\s+/);

it.each(
  splitKeys(`password PASSWORD env.DB_PASSWORD PGPASSWORD userPassword passWord passwd Pwd MYSQL_PWD smtp.pass DBPASS
    passphrase password_confirmation password2 password_hash secret client_secret clientSecret SECRET_KEY_BASE
    aws.secret_access_key SecretString credentials apikey APIKey config.apiKey X-Api-Key x-goog-api-key api_keys
    OPENAI_API_KEY_2 Ocp-Apim-Subscription-Key private_key AccountKey token auth.token GITHUB_TOKEN accesstoken
    refresh_token id_token developer_token backend_token X-Amz-Security-Token access_tokens authorization_token
    http.request.header.Authorization http.request.header.authorization.0 Proxy-Authorization auth basicAuth jwt
    cookie Set-Cookie cookies`),
)('%s is a credential', (key) => expect(isCredentialKey(key)).toBe(true));

it.each(
  splitKeys(`max_tokens maxTokens gen_ai.usage.input_tokens gen_ai.token.type llm.token_count.prompt tokens tokenizer
    next_page_token nextPageToken NextToken nextpagetoken stop_token eos_token time_to_first_token cost_per_token
    progressToken token_url password_policy password_length secret_name secretary secret_arn cache_key key keys
    idempotency_key public_key monkey api_key_id user_api_key_hash access_key_id author oauth auth.method
    authorization_url bypass compass forward_pass passenger session.id signature headers PWD env.OLDPWD`),
)('%s is not a credential', (key) => expect(isCredentialKey(key)).toBe(false));

it.each(['a', 'A', 'aB', 'token_', 'pass.'])('classifies a very long key of %s by its suffix', (unit) => {
  expect(isCredentialKey(`${unit.repeat(400_000)}.password`)).toBe(true);
  expect(isCredentialKey(`${unit.repeat(400_000)}.name`)).toBe(false);
});
