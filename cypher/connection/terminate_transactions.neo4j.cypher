SHOW TRANSACTIONS YIELD transactionId AS running, metaData
WHERE metaData.kgstore = $tag
TERMINATE TRANSACTIONS running YIELD message
RETURN message
