"""Reading and writing the table. No other package of the gateway knows DynamoDB's shapes."""
