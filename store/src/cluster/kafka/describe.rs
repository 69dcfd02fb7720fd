//! A topic's id, which librdkafka can fetch and the `rdkafka` crate does not expose.

#![allow(unsafe_code)]

use std::ffi::CString;
use std::time::Duration;

use rdkafka::ClientContext;
use rdkafka::bindings::*;
use rdkafka::client::Client;
use rdkafka::error::RDKafkaErrorCode;

use super::Topic;

/// Epochs reach JavaScript, whose numbers hold 53 bits.
const EPOCH_BITS: u32 = 53;

/// It blocks for up to `timeout`.
pub fn topic<C: ClientContext>(
    client: &Client<C>,
    name: &str,
    timeout: Duration,
) -> Result<Topic, RDKafkaErrorCode> {
    let c_name = CString::new(name).map_err(|_| RDKafkaErrorCode::InvalidTopic)?;
    // SAFETY: the client outlives the block. librdkafka copies the names, and the collection, the
    // queue and the event are each destroyed once, after their last use.
    unsafe {
        let queue = rd_kafka_queue_new(client.native_ptr());
        let names = rd_kafka_TopicCollection_of_topic_names([c_name.as_ptr()].as_mut_ptr(), 1);
        rd_kafka_DescribeTopics(client.native_ptr(), names, std::ptr::null(), queue);
        rd_kafka_TopicCollection_destroy(names);
        let event = rd_kafka_queue_poll(queue, timeout.as_millis() as i32);
        let found =
            if event.is_null() { Err(RDKafkaErrorCode::OperationTimedOut) } else { read(event) };
        rd_kafka_event_destroy(event);
        rd_kafka_queue_destroy(queue);
        found.map(|(id, partitions)| Topic {
            name: name.into(),
            epoch: id % (1 << EPOCH_BITS),
            partitions,
        })
    }
}

/// # Safety
/// `event` must be the live answer to a `DescribeTopics`.
unsafe fn read(event: *mut rd_kafka_event_t) -> Result<(u64, u32), RDKafkaErrorCode> {
    let check = |code| match RDKafkaErrorCode::from(code) {
        RDKafkaErrorCode::NoError => Ok(()),
        code => Err(code),
    };
    // SAFETY: every pointer here belongs to the event, and the list is indexed within its count.
    unsafe {
        check(rd_kafka_event_error(event))?;
        let mut count = 0;
        let topics = rd_kafka_DescribeTopics_result_topics(
            rd_kafka_event_DescribeTopics_result(event),
            &mut count,
        );
        if count == 0 {
            return Err(RDKafkaErrorCode::UnknownTopic);
        }
        // A null error has the code for none.
        check(rd_kafka_error_code(rd_kafka_TopicDescription_error(*topics)))?;
        rd_kafka_TopicDescription_partitions(*topics, &mut count);
        Ok((
            rd_kafka_Uuid_least_significant_bits(rd_kafka_TopicDescription_topic_id(*topics))
                as u64,
            count as u32,
        ))
    }
}
