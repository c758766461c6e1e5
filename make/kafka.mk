# A real broker from Apache Kafka's jars. It needs Java 17 and Maven.
KAFKA := .build/kafka/.installed

.PHONY: kafka-test kafka-bench

kafka-test: $(DEV) $(KAFKA) .build/otelcol
	$(BIN)/pytest -q -m kafka

kafka-bench: $(DEV) $(KAFKA)
	PYTHONPATH=$(CURDIR) $(BIN)/python -m benchmarks.kafka

$(KAFKA): peers/kafka/pom.xml
	rm -rf .build/kafka
	mvn -q -B -f $< dependency:copy-dependencies -DoutputDirectory=$(CURDIR)/.build/kafka
	touch $@
