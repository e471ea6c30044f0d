# Keeps one Call__c record for each call. Call_SID__c is a unique External ID field.
gateway:
  public_url: https://hooks.example.com
sources:
  voice: {provider: twilio, secrets: ["${TWILIO_AUTH_TOKEN}"]}
destinations:
  salesforce:
    url: https://example.my.salesforce.com/services/data/v62.0/sobjects/Call__c/Call_SID__c/{{subject}}
    method: PATCH
    types: [call.ended, call.corrected]
    when: {environment: live}
    oauth2:
      token_url: https://example.my.salesforce.com/services/oauth2/token
      client_id: ${SALESFORCE_CLIENT_ID}
      client_secret: ${SALESFORCE_CLIENT_SECRET}
    body: # a field that is left out keeps its value
      Outcome__c: "{{data.outcome?}}"
      Duration_Seconds__c: "{{data.duration_seconds or 0}}"
      From__c: "{{data.from?}}"
      To__c: "{{data.to?}}"
      Ended_At__c: "{{time}}"
    idempotent: true # an upsert that is repeated gives the same record
    key_lifetime: forever
    concurrency: 10
